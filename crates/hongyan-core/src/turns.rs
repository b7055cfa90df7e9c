//! Which class goes next: by priority, with a floor under each so that none starves.

use crate::Class;

/// A class with work waits at most this many turns, and so gets about a tenth of a busy link.
const PATIENCE: u8 = 9;

#[derive(Clone, Debug, Default)]
pub struct ClassTurns {
    passed_over: [u8; Class::ALL.len()],
}

impl ClassTurns {
    pub fn next(&mut self, has_work: impl Fn(Class) -> bool) -> Option<Class> {
        let mut waiting = Class::ALL.iter().copied().filter(|&class| has_work(class));
        let overdue = waiting.clone().find(|&class| self.passed_over[class as usize] >= PATIENCE);
        let chosen = overdue.or(waiting.clone().next())?;
        for class in waiting.by_ref() {
            let count = &mut self.passed_over[class as usize];
            *count = if class == chosen { 0 } else { count.saturating_add(1) };
        }
        Some(chosen)
    }
}

/// The places in a window that only codes may use, so that one can be written at once even when
/// a campaign's parts go unanswered.
pub fn kept_for_codes(window: usize) -> usize {
    if window < 4 { 0 } else { (window / 10).max(1) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shares(has_work: impl Fn(Class) -> bool) -> [usize; 3] {
        let (mut turns, mut shares) = (ClassTurns::default(), [0; 3]);
        for _ in 0..1001 {
            shares[turns.next(&has_work).unwrap() as usize] += 1;
        }
        shares
    }

    #[test]
    fn the_highest_class_goes_first_and_each_other_gets_a_tenth() {
        assert_eq!(shares(|_| true), [801, 100, 100]);
        assert_eq!(shares(|class| class != Class::Otp), [0, 901, 100]);
        assert_eq!(shares(|class| class == Class::Marketing), [0, 0, 1001]);
        assert_eq!(ClassTurns::default().next(|_| false), None);
    }
}
