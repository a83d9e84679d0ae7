//! Stories in which the real undraft works against the simulator, and the demo.
