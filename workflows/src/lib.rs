//! What happens next to this release? The planner, commands and wording of undraft.
