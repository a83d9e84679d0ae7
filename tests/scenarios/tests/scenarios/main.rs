//! Stories of releases. After each, the simulator checks the promises and one more pass must write nothing.

mod audit;
mod dashboard;
mod release;
