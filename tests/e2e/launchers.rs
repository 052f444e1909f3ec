//! Getting nodes into a session, and keeping everybody else out.

mod link;
