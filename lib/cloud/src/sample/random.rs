//! A uniform sample of a stream: each point draws a ticket, and the lowest tickets win.

use billhook_pipe::seed::hash;

use crate::Cloud;

pub(crate) struct Lottery {
    winners: usize,
    seed: u64,
    /// No higher ticket can win any more.
    highest_winning: u64,
    /// One for each candidate. They never tie, since the hash is one-to-one.
    tickets: Vec<u64>,
}

impl Lottery {
    pub fn new(winners: usize, seed: u64) -> Self {
        Self { winners, seed, highest_winning: u64::MAX, tickets: Vec::new() }
    }

    pub fn has_drawn(&self) -> bool {
        self.highest_winning < u64::MAX
    }

    /// Whether the point at this place in the stream can't win, wherever it lies.
    #[inline]
    pub fn has_lost(&self, place: u64) -> bool {
        hash(self.seed, place) > self.highest_winning
    }

    #[inline]
    pub fn admits(&mut self, place: u64) -> bool {
        let admitted = !self.has_lost(place);
        self.tickets.extend(admitted.then(|| hash(self.seed, place)));
        admitted
    }

    pub fn is_full(&self) -> bool {
        self.tickets.len() / 2 >= self.winners
    }

    /// Drops every candidate that has lost.
    pub fn draw(&mut self, candidates: &mut Cloud) {
        if self.tickets.len() > self.winners {
            self.highest_winning = *self.tickets.clone().select_nth_unstable(self.winners - 1).1;
            candidates.retain(|index, _| self.tickets[index] <= self.highest_winning);
            self.tickets.retain(|&ticket| ticket <= self.highest_winning);
        }
    }
}
