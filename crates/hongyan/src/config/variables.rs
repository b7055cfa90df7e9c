//! `${NAME}` in a string value. `$${` stands for a plain `${`.

pub(crate) type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

pub(super) fn expand(text: &str, environment: Environment) -> Result<String, String> {
    let is_name =
        |name: &str| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${") {
        expanded += before;
        if before.ends_with('$') {
            expanded.push('{');
            rest = after;
            continue;
        }
        let reference = after.split_once('}').filter(|(name, _)| is_name(name));
        let (name, after) = reference.ok_or("a variable is written ${NAME}; for a plain ${ write $${")?;
        expanded += &environment(name).ok_or_else(|| format!("the environment variable {name} is not set"))?;
        rest = after;
    }
    Ok(expanded + rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_expanded_once_and_can_be_escaped() {
        let expand = |text| expand(text, &|name| (name == "A").then(|| "\"${A}$".into()));
        assert_eq!(expand("$1 ${A}${A} $${A} $").as_deref(), Ok("$1 \"${A}$\"${A}$ ${A} $"));
        assert!(expand("${B}").unwrap_err().contains("B is not set"));
        for broken in ["${A", "${}", "${A:-hush}"] {
            assert!(expand(broken).unwrap_err().contains("is written ${NAME}"), "{broken}");
        }
    }
}
