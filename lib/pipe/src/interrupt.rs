//! While a machine may move, a signal must not end the process: it has to stop the machine first.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};

use crate::fault;

/// Whether signals act as usual, and whether one has come.
static FLAGS: OnceLock<[Arc<AtomicBool>; 2]> = OnceLock::new();

/// While it lives, signals are held for `check_interrupts`.
pub struct HeldSignals(());

impl HeldSignals {
    pub fn new() -> Result<Self> {
        if FLAGS.get().is_none() {
            let [usual, came] = FLAGS.get_or_init(Default::default);
            for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP] {
                signal_hook::flag::register_conditional_default(signal, usual.clone())?;
                signal_hook::flag::register(signal, came.clone())?;
            }
        }
        FLAGS.wait()[0].store(false, Ordering::SeqCst);
        Ok(Self(()))
    }
}

impl Drop for HeldSignals {
    fn drop(&mut self) {
        FLAGS.wait()[0].store(true, Ordering::SeqCst);
    }
}

/// A fault if a signal has been held, or if nobody reads standard output any more.
pub fn check_interrupts() -> Result<()> {
    if FLAGS.get().is_some_and(|[_, came]| came.load(Ordering::SeqCst)) {
        return Err(fault("a signal came"));
    }
    let stdout = std::io::stdout();
    let mut polled = [PollFd::new(&stdout, PollFlags::empty())];
    let is_closed = poll(&mut polled, Some(&Timespec::default())).is_ok()
        && polled[0].revents().intersects(PollFlags::ERR | PollFlags::HUP);
    if is_closed { Err(fault("the output pipe was closed")) } else { Ok(()) }
}
