//! The control flow's rarer parts, and packages with the habits of Windows.

mod windows;
