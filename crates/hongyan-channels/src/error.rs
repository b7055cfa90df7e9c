//! What can be wrong with a channel before it carries anything.

/// Reads as a sentence, such as "`window` is 0; use 1 to 10000".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{setting}` {problem}")]
pub struct SettingsError {
    /// As it is named in the configuration file.
    pub setting: &'static str,
    /// What is wrong with it, and the cure.
    pub problem: String,
}

impl SettingsError {
    pub(crate) fn new(setting: &'static str, problem: impl Into<String>) -> Self {
        Self { setting, problem: problem.into() }
    }
}

pub(crate) fn require(holds: bool, setting: &'static str, problem: impl Into<String>) -> Result<(), SettingsError> {
    if holds { Ok(()) } else { Err(SettingsError::new(setting, problem)) }
}

/// The value is not quoted, since it may be a password.
pub(crate) fn require_fit(setting: &'static str, value: &str, longest: usize) -> Result<(), SettingsError> {
    let cure = format!("use at most {longest} bytes, with no line break or other control character");
    let fits = value.len() <= longest && !value.contains(char::is_control);
    require(fits, setting, format!("does not fit its field; {cure}"))
}

/// Why a trial login failed, with the cure where one is known.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct LoginError {
    pub reason: String,
}
