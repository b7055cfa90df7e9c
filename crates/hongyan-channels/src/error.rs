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

/// Why a trial login failed, with the cure where one is known.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct LoginError {
    pub reason: String,
}
