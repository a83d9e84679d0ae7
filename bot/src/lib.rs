//! Drafts a release when its tag appears, and publishes it once it is verified.
