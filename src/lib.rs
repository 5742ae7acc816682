//! The command lines of the billhook tools. Each module is one tool: its flags, and what joins them to a library.

pub mod cli;
