//! Paths inside an image. Each name has a `/` before it, so the root is the empty path.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    Unix,
    /// Case does not count, and a layer keeps the drive `C:` in its folder `Files`.
    Windows,
}

impl Style {
    /// A path as a config or a link gives it, which may be relative.
    pub(super) fn normal(self, path: &str) -> String {
        match self {
            Self::Unix => path.into(),
            Self::Windows => {
                let path = path.to_lowercase().replace('\\', "/");
                path.strip_prefix("c:").unwrap_or(&path).into()
            }
        }
    }

    /// Where a layer's entry of this name ends up. Nothing for the root, and for what is no file.
    pub(super) fn of_entry(self, name: &[u8]) -> Option<String> {
        let mut path = String::new();
        for name in self.normal(&String::from_utf8_lossy(name)).split('/') {
            step(&mut path, name);
        }
        if self == Self::Windows {
            path = format!("/{}", path.strip_prefix("/files/")?);
        }
        (!path.is_empty()).then_some(path)
    }
}

/// Goes from a folder to one of its names, which may be `.` or `..`.
pub(super) fn step(path: &mut String, name: &str) {
    match name {
        "" | "." => {}
        ".." => path.truncate(path.rfind('/').unwrap_or_default()),
        _ => {
            path.push('/');
            path.push_str(name);
        }
    }
}

/// From the root down, without the path itself.
pub(super) fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}
