//! The web page of `quoth dev`. Its port is taken first, since the servers must allow its origin.

use std::net::TcpListener;

use anyhow::{Context, Result};
use quoth_client::Config;

use crate::web::{self, Site};

pub struct Page {
    listener: TcpListener,
    port: u16,
}

impl Page {
    pub fn new(listener: TcpListener) -> Result<Self> {
        Ok(Self { port: listener.local_addr()?.port(), listener })
    }

    pub fn origins(&self) -> [String; 2] {
        ["127.0.0.1", "localhost"].map(|host| format!("http://{host}:{}", self.port))
    }

    /// Returns a message that says where the page is. If it has not been built, the settings are
    /// still served to other pages.
    pub fn serve(self, config: &Config, readers: &[String]) -> Result<String> {
        let ([url, _], mut site, files) = (self.origins(), Site::new(config)?, Site::built_page()?);
        let readers = readers.iter().map(|origin| origin.parse());
        site.readers = readers.collect::<Result<_, _>>().context("bad --allow-origin")?;
        web::spawn(self.listener, site.router(files.as_deref())?)?;
        Ok(match files {
            Some(_) => format!("with a web page at {url}/"),
            None => format!("with settings for browsers at {url}/quoth.json"),
        })
    }
}
