//! Which layers of the gateway a node runs.

use hongyan_core::Name;
use std::fmt;
use std::str::FromStr;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Roles {
    /// Takes requests.
    pub doors: bool,
    /// Links to these channels. Absent: to all.
    pub channels: Option<Vec<Name>>,
    /// Posts events, ends messages whose time is up, and does retention.
    pub background: bool,
}

impl Default for Roles {
    fn default() -> Self {
        Self { doors: true, channels: None, background: true }
    }
}

impl Roles {
    pub(crate) fn links_to(&self, channel: &Name) -> bool {
        self.channels.as_ref().is_none_or(|channels| channels.contains(channel))
    }

    /// Whether it has any use for work that other nodes have stored.
    pub(crate) fn takes_work(&self) -> bool {
        self.background || self.channels.as_ref().is_none_or(|channels| !channels.is_empty())
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a list of doors, channels, channels:NAME and background, with commas between; or all")]
pub struct RolesError;

impl FromStr for Roles {
    type Err = RolesError;

    fn from_str(list: &str) -> Result<Self, RolesError> {
        let mut roles = Self { doors: false, channels: Some(Vec::new()), background: false };
        for role in list.split(',').map(str::trim) {
            match (role, role.strip_prefix("channels:")) {
                ("all", _) => roles = Self::default(),
                ("doors", _) => roles.doors = true,
                ("background", _) => roles.background = true,
                ("channels", _) => roles.channels = None,
                (_, Some(name)) if !name.is_empty() => {
                    roles.channels.iter_mut().for_each(|channels| channels.push(name.into()))
                }
                _ => return Err(RolesError),
            }
        }
        Ok(roles)
    }
}

impl fmt::Display for Roles {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut roles: Vec<_> = self.doors.then(|| "doors".to_owned()).into_iter().collect();
        match &self.channels {
            None => roles.push("channels".into()),
            Some(channels) => roles.extend(channels.iter().map(|name| format!("channels:{name}"))),
        }
        roles.extend(self.background.then(|| "background".into()));
        f.write_str(&roles.join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_of_roles_reads_back_in_one_form() {
        for (list, shown) in [
            ("all", "doors,channels,background"),
            ("background, doors", "doors,background"),
            ("channels:a,channels:b", "channels:a,channels:b"),
            ("channels:a,channels", "channels"),
        ] {
            assert_eq!(list.parse::<Roles>().unwrap().to_string(), shown);
        }
        for bad in ["", "door", "channels:", "doors,"] {
            assert_eq!(bad.parse::<Roles>(), Err(RolesError), "{bad}");
        }
    }
}
