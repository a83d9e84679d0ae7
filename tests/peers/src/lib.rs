//! Real programs on free loopback ports, each ended when its handle is dropped. `tests/peers/run` installs them.

mod postgres;
mod registry;

pub use postgres::Postgres;
pub use registry::DockerRegistry;
