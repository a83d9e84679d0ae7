//! A stateful GitHub, registry and Go proxy over real HTTP, for testing undraft.
