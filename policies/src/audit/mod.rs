//! Can people install and upgrade this provider right now?

mod result;

pub use result::{Audit, Consumer, Outcome, Resolution};
