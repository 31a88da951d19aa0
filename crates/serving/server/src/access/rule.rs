//! One `--allow CLAIM=VALUE`.

use std::str::FromStr;

use serde_json::Value;

use super::Claims;

/// These claims are lists with spaces between their items (RFC 8693, section 4.2).
const SCOPES: [&str; 2] = ["scope", "scp"];

#[derive(Clone)]
pub struct Rule {
    claim: String,
    value: String,
}

impl Rule {
    pub fn admits(&self, claims: &Claims) -> bool {
        self.holds_at(&self.claim, claims)
    }

    /// A dot may be part of a name, as in a URL, or lead into a nested object. Both are tried.
    fn holds_at(&self, path: &str, object: &Claims) -> bool {
        let holds_within = |(dot, _)| {
            let inner = object.get(&path[..dot]).and_then(Value::as_object);
            inner.is_some_and(|inner| self.holds_at(&path[dot + 1..], inner))
        };
        object.get(path).is_some_and(|claim| self.matches(claim))
            || path.match_indices('.').any(holds_within)
    }

    fn matches(&self, claim: &Value) -> bool {
        match claim {
            Value::String(scopes) if SCOPES.contains(&self.claim.as_str()) => {
                scopes.split(' ').any(|scope| scope == self.value)
            }
            Value::String(text) => *text == self.value,
            Value::Array(items) => items.iter().any(|item| item.as_str() == Some(&self.value)),
            _ => false,
        }
    }
}

impl FromStr for Rule {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once('=') {
            Some((claim, value)) if !claim.is_empty() && !value.is_empty() => {
                Ok(Self { claim: claim.to_owned(), value: value.to_owned() })
            }
            _ => Err("give CLAIM=VALUE, such as groups=analysts"),
        }
    }
}

#[test]
fn a_rule_matches_a_whole_value_in_each_shape_of_claim() {
    let claims = serde_json::json!({
        "sub": "ann lee",
        "groups": ["cn=risk,dc=example", "a b", 7],
        "scope": "openid vendors:read",
        "scp": ["mail"],
        "https://example.com/team": "red",
        "realm_access": { "roles": ["analyst"], "scope": "x y" },
        "kubernetes.io": { "serviceaccount": { "name": "app" } },
        "admin": true,
    });
    let admits = |rule: &str| rule.parse::<Rule>().unwrap().admits(claims.as_object().unwrap());
    for rule in [
        "sub=ann lee",
        "groups=cn=risk,dc=example",
        "scope=vendors:read",
        "scp=mail",
        "https://example.com/team=red",
        "realm_access.roles=analyst",
        "kubernetes.io.serviceaccount.name=app",
    ] {
        assert!(admits(rule), "{rule}");
    }
    for rule in [
        "sub=ann",
        "sub=Ann Lee",
        "groups=a",
        "groups=7",
        "scope=vendors",
        "roles=analyst",
        "realm_access=roles",
        "realm_access.scope=x",
        "sub.=ann lee",
        "admin=true",
    ] {
        assert!(!admits(rule), "{rule}");
    }
    assert!(["groups", "=a", "groups="].iter().all(|rule| rule.parse::<Rule>().is_err()));
}
