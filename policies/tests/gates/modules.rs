//! The paths of Go modules.

use undraft_policies::facts::ModulePath;

#[test]
fn a_path_fits_only_its_major_version() {
    for (go_mod, fitting, other) in [
        ("module pond.test/a\n", "v1.2.0", "v2.0.0"),
        ("module pond.test/vault", "v0.2.0", "v2.0.0-rc.0"),
        (
            "module pond.test/a/v2\r\n\r\ngo 1.25\r\n",
            "v2.1.0",
            "v3.0.0",
        ),
        ("\u{feff}module\t\"pond.test/a/v2\"", "v2.0.0", "v1.9.0"),
        ("// module a/v3\nmodule a/v2// was a\n", "v2.0.0", "v3.0.0"),
        ("module (\n\tpond.test/a/v12\n)\n", "v12.0.0", "v2.0.0"),
        ("module gopkg.in/pond.v3", "v3.0.1", "v4.0.0"),
    ] {
        let path = ModulePath::from_go_mod(go_mod).unwrap();
        assert!(path.fits(&fitting.parse().unwrap()), "{go_mod}");
        assert!(!path.fits(&other.parse().unwrap()), "{go_mod}");
    }
    assert_eq!(ModulePath::from_go_mod("go 1.25\n"), None);
}
