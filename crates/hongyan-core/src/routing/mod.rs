//! Which channel a message takes.
//!
//! On acceptance a message gets a [`Way`]: its route, and whatever else makes it differ from others
//! on that route. The channel is chosen from the way only at sending time, by [`Route::rank`], so a
//! whole backlog follows a failover without being touched.

mod segments;
mod trust;
mod way;

pub use segments::{ListError, Segments};
pub use trust::{DeliveryRule, Trust};
pub use way::Way;

use crate::cluster::ChannelState;
use crate::number::{Region, without_punctuation};
use crate::{Class, Message, Name};
use smallvec::SmallVec;
use std::fmt;
use std::time::Duration;

/// An empty list allows anything.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Conditions {
    pub countries: Vec<Region>,
    /// The first digits of the E.164 form.
    pub prefixes: Vec<u64>,
    pub carriers: Vec<Name>,
    pub classes: Vec<Class>,
    pub tenants: Vec<Name>,
    pub tags: Vec<Name>,
    pub templates: Vec<Name>,
}

/// Such as `country = CN; class = otp, transactional`. Routes' revisions are made from this.
impl fmt::Display for Conditions {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fn shown(key: &str, values: impl IntoIterator<Item = impl ToString>) -> Option<String> {
            let values: Vec<_> = values.into_iter().map(|value| value.to_string()).collect();
            (!values.is_empty()).then(|| format!("{key} = {}", values.join(", ")))
        }
        let all = [
            shown("country", &self.countries),
            shown("prefix", self.prefixes.iter().map(|prefix| format!("+{prefix}"))),
            shown("carrier", &self.carriers),
            shown("class", &self.classes),
            shown("tenant", &self.tenants),
            shown("tag", &self.tags),
            shown("template", &self.templates),
        ];
        f.write_str(&all.into_iter().flatten().collect::<Vec<_>>().join("; "))
    }
}

impl Conditions {
    /// Reads `+86138`. Without the plus, digits that start with the region's code are taken to
    /// hold it, and others to be national; with no region they must hold their code.
    pub fn prefix(written: &str, region: Option<Region>) -> Option<u64> {
        let plain = without_punctuation(written).ok()?;
        let code = region.map(|region| region.calling_code().to_string()).filter(|code| !plain.starts_with(code));
        let digits = match plain.strip_prefix('+').or(plain.strip_prefix("00")) {
            Some(international) => international.to_owned(),
            None if plain.is_empty() => return None,
            None => code.unwrap_or_default() + plain.trim_start_matches('0'),
        };
        digits.parse().ok().filter(|_| !digits.starts_with('0') && digits.len() <= 15)
    }

    /// The first condition that the message does not meet, by its key in the file.
    pub fn unmet(&self, message: &Message, segments: &Segments) -> Option<&'static str> {
        fn fails<T>(allowed: &[T], test: impl Fn(&T) -> bool) -> bool {
            !allowed.is_empty() && !allowed.iter().any(test)
        }
        let Message { to, class, tenant, tag, template, .. } = message;
        Some(match () {
            () if fails(&self.tenants, |allowed| allowed == tenant) => "tenant",
            () if fails(&self.classes, |allowed| allowed == class) => "class",
            () if fails(&self.tags, |allowed| Some(allowed) == tag.as_ref()) => "tag",
            () if fails(&self.templates, |allowed| Some(allowed) == template.as_ref()) => "template",
            () if fails(&self.prefixes, |&prefix| to.starts_with(prefix)) => "prefix",
            () if fails(&self.countries, |&country| to.is_in(country)) => "country",
            () if fails(&self.carriers, |allowed| Some(allowed) == segments.carrier(*to)) => "carrier",
            () => return None,
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Route {
    pub name: Name,
    pub conditions: Conditions,
    /// They share its messages by these weights. One of weight 0 gets none.
    pub channels: Vec<(Name, u32)>,
    pub fallback: Vec<Name>,
    /// A code with no receipt after this long goes again by another channel.
    pub resend_otp_after: Option<Duration>,
}

/// What is known of a channel, for the messages of one way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fitness {
    pub state: ChannelState,
    pub is_paused: bool,
    /// It takes only templates, and has not approved theirs.
    pub is_unable: bool,
    /// It accepts messages to this carrier, but they do not arrive.
    pub is_poor: bool,
}

words! {
    /// Why a channel does or does not get a message.
    pub enum Role {
        Serves = "serves",
        /// It works, and is not needed.
        Standby = "standby",
        Paused = "paused",
        NoWeight = "no_weight",
        NoTemplate = "no_template",
        Down = "down",
        /// It gets a message now and then, as a probe.
        Failing = "failing",
        PoorDelivery = "poor_delivery",
        /// The message has tried it, or it is being brought back gradually.
        Avoided = "avoided",
    }
}

/// A route's channels with their roles, the preferred one first.
pub type Ranking<'a> = SmallVec<[(&'a Name, Role); 4]>;

impl Route {
    /// Each once.
    pub fn channel_names(&self) -> impl Iterator<Item = &Name> {
        let is_weighted = |name: &&Name| self.channels.iter().any(|(weighted, _)| weighted == *name);
        self.channels.iter().map(|(name, _)| name).chain(self.fallback.iter().filter(move |name| !is_weighted(name)))
    }

    pub fn has_choice(&self) -> bool {
        self.channel_names().nth(1).is_some()
    }

    /// At most one serves. A channel that is merely full still serves: no other takes its overflow.
    pub fn rank(&self, way: &Way, fitness: impl Fn(&Name) -> Fitness) -> Ranking<'_> {
        let mut weighted: SmallVec<[_; 4]> = self.channels.iter().filter(|(_, weight)| *weight > 0).collect();
        weighted.sort_by_key(|(name, weight)| (*name != way.prefer, std::cmp::Reverse(*weight)));
        let mut ranking = Ranking::new();
        for name in weighted.iter().map(|(name, _)| name).chain(&self.fallback) {
            let Fitness { state, is_paused, is_unable, is_poor } = fitness(name);
            let role = match state {
                _ if ranking.iter().any(|(ranked, _)| *ranked == name) => continue,
                _ if is_unable => Role::NoTemplate,
                _ if is_paused => Role::Paused,
                ChannelState::Down => Role::Down,
                ChannelState::Failing => Role::Failing,
                _ if is_poor && !(way.is_probe && way.prefer == *name) => Role::PoorDelivery,
                _ if way.avoid.contains(name) => Role::Avoided,
                ChannelState::Up | ChannelState::Connecting => Role::Standby,
            };
            ranking.push((name, role));
        }
        // With nothing better, a doubtful channel is still better than none.
        let first = |role| ranking.iter().position(|ranked| ranked.1 == role);
        if let Some(best) = [Role::Standby, Role::Avoided, Role::PoorDelivery].into_iter().find_map(first) {
            ranking[best].1 = Role::Serves;
        }
        let unranked: SmallVec<[_; 4]> =
            self.channel_names().filter(|name| ranking.iter().all(|ranked| ranked.0 != *name)).collect();
        ranking.extend(unranked.into_iter().map(|name| (name, Role::NoWeight)));
        ranking
    }
}

/// Deals a route's messages out to its channels by weight, evenly and without chance.
#[derive(Clone, Debug, Default)]
pub struct Dealer {
    owed: SmallVec<[i64; 4]>,
}

impl Dealer {
    /// The place of the next channel among `weights`, which must be the same on each call.
    pub fn deal(&mut self, weights: impl ExactSizeIterator<Item = u32> + Clone) -> Option<usize> {
        self.owed.resize(weights.len(), 0);
        self.owed.iter_mut().zip(weights.clone()).for_each(|(owed, weight)| *owed += i64::from(weight));
        let places = weights.clone().enumerate().filter(|(_, weight)| *weight > 0).map(|(place, _)| place);
        let next = places.min_by_key(|&place| -self.owed[place])?;
        self.owed[next] -= weights.map(i64::from).sum::<i64>();
        Some(next)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Number, example};

    #[test]
    fn each_condition_is_met_by_any_of_its_values() {
        let message =
            |digits| Message { to: Number::from_digits(digits), tag: Some("vip".into()), ..example::message(1) };
        let (mobile, toronto, any) = (message(8_613_800_000_001), message(14_165_550_123), Conditions::default);
        let countries = |codes: &[&str]| Conditions {
            countries: codes.iter().map(|code| code.parse().unwrap()).collect(),
            ..any()
        };
        for (conditions, message, unmet) in [
            (any(), &mobile, None),
            (countries(&["US", "CN"]), &mobile, None),
            (countries(&["US", "CN"]), &toronto, Some("country")),
            (countries(&["CA"]), &toronto, None),
            (Conditions { prefixes: vec![86_139, 86_138], ..any() }, &mobile, None),
            (Conditions { prefixes: vec![138], ..any() }, &mobile, Some("prefix")),
            (Conditions { carriers: vec!["china-mobile".into()], ..any() }, &mobile, None),
            (Conditions { carriers: vec!["china-mobile".into()], ..any() }, &toronto, Some("carrier")),
            (Conditions { classes: vec![Class::Otp], ..any() }, &mobile, Some("class")),
            (Conditions { tenants: vec!["bank".into()], ..any() }, &mobile, Some("tenant")),
            (Conditions { tags: vec!["vip".into()], ..countries(&["CN"]) }, &mobile, None),
            (Conditions { tags: vec!["vip".into()], ..any() }, &example::message(1), Some("tag")),
        ] {
            assert_eq!(conditions.unmet(message, &Segments::built_in()), unmet, "{conditions:?}");
        }
    }

    #[test]
    fn a_prefix_is_read_as_numbers_are() {
        for (written, region, expected) in [
            ("+86 138", "US", Some(86_138)),
            ("0086138", "", Some(86_138)),
            ("138", "CN", Some(86_138)),
            ("86138", "CN", Some(86_138)),
            ("077", "GB", Some(4477)),
            ("44", "", Some(44)),
            ("", "CN", None),
            ("+0", "", None),
            ("138*", "CN", None),
        ] {
            assert_eq!(Conditions::prefix(written, region.parse().ok()), expected, "{written}");
        }
    }

    /// `troubles` has a letter for each of a, b, z, f, g: down, failing, paused, unable or poor (x).
    fn serving(way: &str, troubles: &str) -> Option<String> {
        let channels = vec![("b".into(), 10), ("a".into(), 90), ("z".into(), 0)];
        let route = Route { channels, fallback: vec!["f".into(), "g".into()], ..Route::default() };
        let ranking = route.rank(&Way::parse(way), |name| {
            let trouble = troubles.as_bytes()["abzfg".find(name.as_str()).unwrap()];
            let state = match trouble {
                b'd' => ChannelState::Down,
                b'f' => ChannelState::Failing,
                _ => ChannelState::Up,
            };
            Fitness { state, is_paused: trouble == b'p', is_unable: trouble == b'u', is_poor: trouble == b'x' }
        });
        assert_eq!(ranking.len(), 5);
        ranking.iter().find(|ranked| ranked.1 == Role::Serves).map(|ranked| ranked.0.to_string())
    }

    #[test]
    fn the_best_channel_that_works_serves() {
        for (way, troubles, expected) in [
            ("r///b", ".....", Some("b")),
            ("r///b", ".d...", Some("a")),
            ("r///a", "pf...", Some("f")),
            ("r///a", "dd.d.", Some("g")),
            ("r///a", "dd.dp", None),
            ("r///a", "uu.u.", Some("g")),
            ("r///a", "uu.ud", None),
            ("r///a", "xx...", Some("f")),
            ("r///?a", "xx...", Some("a")),
            ("r///?a", "px...", Some("f")),
            ("r///a", "xd.dd", Some("a")),
            ("r///a/a,b", ".....", Some("f")),
            ("r///a/a", ".x.dd", Some("a")),
        ] {
            assert_eq!(serving(way, troubles).as_deref(), expected, "{way} {troubles}");
        }
    }

    #[test]
    fn any_ten_messages_are_shared_by_weight() {
        let mut dealer = Dealer::default();
        let dealt: Vec<_> = (0..100).map(|_| dealer.deal([70, 0, 20, 10].into_iter()).unwrap()).collect();
        for ten in dealt.windows(10) {
            assert_eq!([0, 1, 2, 3].map(|place| ten.iter().filter(|&&dealt| dealt == place).count()), [7, 0, 2, 1]);
        }
        assert_eq!(Dealer::default().deal([0, 0].into_iter()), None);
    }
}
