//! Network interfaces, and the three rtnetlink requests that set one up. See rtnetlink(7).

use std::fs;
use std::io::{self, Read};
use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use socket2::{Domain, Socket, Type};

const HEADER_BYTES: usize = 16;

pub struct Interface {
    pub name: String,
    pub hardware_address: [u8; 6],
    index: u32,
}

impl Interface {
    /// The Ethernet ports, in the kernel's order.
    pub fn all() -> Result<Vec<Self>> {
        let mut found = Vec::new();
        for entry in fs::read_dir("/sys/class/net")? {
            let entry = entry?;
            let read = |file| fs::read_to_string(entry.path().join(file));
            if read("type")?.trim().parse() != Ok(libc::ARPHRD_ETHER) {
                continue;
            }
            let address = read("address")?;
            let octets = address.trim().split(':').flat_map(|octet| u8::from_str_radix(octet, 16));
            found.push(Self {
                name: entry.file_name().to_string_lossy().into_owned(),
                hardware_address: octets.collect::<Vec<_>>()[..].try_into()?,
                index: read("ifindex")?.trim().parse()?,
            });
        }
        found.sort_by_key(|interface| interface.index);
        Ok(found)
    }

    pub fn bring_up(&self) -> Result<()> {
        let up = (libc::IFF_UP as u32).to_ne_bytes();
        request(libc::RTM_SETLINK, &[[0; 4], self.index.to_ne_bytes(), up, up], &[])
            .with_context(|| format!("cannot bring {} up", self.name))
    }

    pub fn set_address(&self, address: Ipv4Addr, prefix_bits: u8) -> Result<()> {
        let fixed = [[libc::AF_INET as u8, prefix_bits, 0, 0], self.index.to_ne_bytes()];
        request(libc::RTM_NEWADDR, &fixed, &[(libc::IFA_LOCAL, address.octets())])
            .with_context(|| format!("cannot take the address {address}/{prefix_bits}"))
    }

    /// Some networks name a router outside the prefix that they give, so it is taken to be on the link.
    pub fn set_router(&self, router: Ipv4Addr) -> Result<()> {
        const ON_LINK: u32 = 4;
        let kind =
            [libc::RT_TABLE_MAIN, libc::RTPROT_BOOT, libc::RT_SCOPE_UNIVERSE, libc::RTN_UNICAST];
        let fixed = [[libc::AF_INET as u8, 0, 0, 0], kind, ON_LINK.to_ne_bytes()];
        let way = [(libc::RTA_GATEWAY, router.octets()), (libc::RTA_OIF, self.index.to_ne_bytes())];
        request(libc::RTM_NEWROUTE, &fixed, &way)
            .with_context(|| format!("cannot route through {router}"))
    }
}

/// Every field and attribute of these requests is four bytes long, so none needs padding.
fn request(kind: u16, fixed: &[[u8; 4]], attributes: &[(u16, [u8; 4])]) -> io::Result<()> {
    let mut body = fixed.concat();
    for (name, value) in attributes {
        body.extend([&8u16.to_ne_bytes()[..], &name.to_ne_bytes(), value].concat());
    }
    let length = ((HEADER_BYTES + body.len()) as u32).to_ne_bytes();
    let flags = ((libc::NLM_F_REQUEST | libc::NLM_F_ACK | libc::NLM_F_CREATE) as u16).to_ne_bytes();
    let mut kernel = Socket::new(Domain::from(libc::AF_NETLINK), Type::DGRAM, None)?;
    kernel.send(&[&length[..], &kind.to_ne_bytes(), &flags, &[0; 8], &body].concat())?;

    let mut answer = [0; HEADER_BYTES + 4];
    kernel.read_exact(&mut answer)?;
    let [.., a, b, c, d] = answer;
    match i32::from_ne_bytes([a, b, c, d]) {
        0 => Ok(()),
        code => Err(io::Error::from_raw_os_error(code.saturating_neg())),
    }
}
