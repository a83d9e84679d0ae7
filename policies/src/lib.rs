//! May this release be published? The policy, facts and gates of undraft.
