//! The engines that are put through faults, and what differs between them.

/// Each serves the same file. APSI serves it as a set with labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    SealPir,
    Apsi,
    Stateless,
}

impl Engine {
    pub const ALL: [Self; 3] = [Self::SealPir, Self::Apsi, Self::Stateless];

    /// The one that `make test-faults ENGINE=…` names, or else SealPIR.
    pub fn chosen() -> Self {
        let Ok(name) = std::env::var("QUOTH_FAULTS_ENGINE") else { return Self::SealPir };
        let named = Self::ALL.into_iter().find(|engine| engine.scheme() == name);
        named.unwrap_or_else(|| panic!("ENGINE is one of {:?}", Self::ALL.map(Self::scheme)))
    }

    pub fn scheme(self) -> &'static str {
        match self {
            Self::SealPir => "sealpir",
            Self::Apsi => "apsi",
            Self::Stateless => "stateless",
        }
    }

    /// Its server's name in a client's configuration.
    pub fn server(self) -> &'static str {
        if self == Self::Apsi { "psi" } else { "pir" }
    }

    pub fn enclave(self) -> String {
        let name = if self == Self::Stateless { self.scheme() } else { self.server() };
        format!("quoth-{name}-enclave")
    }

    /// The arguments that publish `file` as the dataset `data`.
    pub fn publish(self, file: &str) -> String {
        let mode = if self == Self::Apsi { "set" } else { "keyword" };
        let columns = "--key key --value value";
        format!("publish {file} --name data {columns} --mode {mode} --engine {}", self.scheme())
    }
}
