//! A DHCP client (RFC 2131). The address is set once: a node that loses it reboots.
//!
//! The server is not trusted. It decides where the node can be reached, and nothing else.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, anyhow, ensure};
use smoltcp::wire::{
    DHCP_CLIENT_PORT, DHCP_SERVER_PORT, DhcpMessageType as Kind, DhcpPacket, DhcpRepr,
    EthernetAddress,
};
use socket2::{Domain, Socket, Type};

use super::interface::Interface;

/// The wait for an answer doubles with each try.
const FIRST_WAIT: Duration = Duration::from_secs(1);
const TRIES: u32 = 4;
const ROUTERS: u8 = 3;
/// The subnet mask, the router and the lease's time.
const WANTED_OPTIONS: [u8; 3] = [1, ROUTERS, 51];
/// Relays may drop a message that is shorter than BOOTP's.
const MIN_MESSAGE_BYTES: usize = 300;
const NOWHERE: Ipv4Addr = Ipv4Addr::UNSPECIFIED;

pub struct Client {
    socket: UdpSocket,
    servers: SocketAddr,
    hardware_address: EthernetAddress,
}

#[derive(Clone, Copy)]
pub struct Lease {
    pub address: Ipv4Addr,
    mask: Option<Ipv4Addr>,
    router: Option<Ipv4Addr>,
    server: Option<Ipv4Addr>,
    expires: Instant,
}

enum Answer {
    Granted(Lease),
    Refused { by: Option<Ipv4Addr> },
}

/// Asks on each interface in turn, for as long as it takes, and sets up the first that gets a lease.
pub fn configure_first(interfaces: Vec<Interface>) -> Result<(Interface, Client, Lease)> {
    ensure!(!interfaces.is_empty(), "the image has no driver for this machine's network cards");
    let mut candidates = Vec::new();
    for interface in interfaces {
        interface.bring_up()?;
        tracing::info!("asking for an address on {}", interface.name);
        candidates.push((Client::new(&interface)?, interface));
    }
    let mut turns = (0..candidates.len()).cycle();
    let leased = turns.find_map(|turn| Some((turn, candidates[turn].0.obtain()?)));
    let Some((turn, lease)) = leased else { unreachable!("the turns never end") };
    let (client, interface) = candidates.swap_remove(turn);
    let prefix_bits = lease.mask.map_or(32, |mask| mask.to_bits().leading_ones());
    interface.set_address(lease.address, prefix_bits as u8)?;
    lease.router.map(|router| interface.set_router(router)).transpose()?;
    Ok((interface, client, lease))
}

impl Client {
    fn new(interface: &Interface) -> Result<Self> {
        let socket = Socket::new(Domain::IPV4, Type::DGRAM, None)?;
        socket.set_broadcast(true)?;
        socket.bind_device(Some(interface.name.as_bytes()))?;
        socket.bind(&SocketAddr::from((NOWHERE, DHCP_CLIENT_PORT)).into())?;
        let hardware_address = EthernetAddress(interface.hardware_address);
        let servers = (Ipv4Addr::BROADCAST, DHCP_SERVER_PORT).into();
        Ok(Self { socket: socket.into(), servers, hardware_address })
    }

    fn obtain(&self) -> Option<Lease> {
        let mut message = self.message(Kind::Discover)?;
        let Answer::Granted(offer) = self.ask(&mut message, Kind::Offer)? else { return None };
        message.message_type = Kind::Request;
        (message.requested_ip, message.server_identifier) = (Some(offer.address), offer.server);
        match self.ask(&mut message, Kind::Ack)? {
            Answer::Granted(lease) => Some(lease),
            Answer::Refused { .. } => {
                thread::sleep(FIRST_WAIT);
                None
            }
        }
    }

    /// Renews the lease whenever half of its remaining time has passed. Returns why the address was
    /// lost.
    pub fn renew_forever(&self, mut lease: Lease) -> Error {
        let address = lease.address;
        while let Some(left) = lease.expires.checked_duration_since(Instant::now()) {
            thread::sleep((left / 2).max(FIRST_WAIT));
            let answer = self.message(Kind::Request).and_then(|message| {
                self.ask(
                    &mut DhcpRepr { client_ip: address, broadcast: false, ..message },
                    Kind::Ack,
                )
            });
            match answer {
                Some(Answer::Granted(renewed)) if renewed.address == address => lease = renewed,
                Some(Answer::Refused { by }) if by == lease.server => {
                    return anyhow!("the DHCP server took {address} back");
                }
                _ => {}
            }
        }
        anyhow!("the lease of {address} ran out")
    }

    fn message(&self, message_type: Kind) -> Option<DhcpRepr<'static>> {
        Some(DhcpRepr {
            message_type,
            transaction_id: getrandom::u32().ok()?,
            secs: 0,
            client_hardware_address: self.hardware_address,
            client_ip: NOWHERE,
            your_ip: NOWHERE,
            server_ip: NOWHERE,
            router: None,
            subnet_mask: None,
            relay_agent_ip: NOWHERE,
            // The kernel would drop an answer to an address that is not yet ours.
            broadcast: true,
            requested_ip: None,
            client_identifier: Some(self.hardware_address),
            server_identifier: None,
            parameter_request_list: Some(&WANTED_OPTIONS),
            dns_servers: None,
            max_size: None,
            lease_duration: None,
            renew_duration: None,
            rebind_duration: None,
            additional_options: &[],
        })
    }

    /// Every try has the same transaction ID, so a late answer to an earlier one counts.
    fn ask(&self, message: &mut DhcpRepr, wanted: Kind) -> Option<Answer> {
        (0..TRIES).find_map(|failures| {
            let mut bytes = vec![0; message.buffer_len().max(MIN_MESSAGE_BYTES)];
            message.emit(&mut DhcpPacket::new_unchecked(&mut bytes[..])).ok()?;
            // This fails while the link is down, and the wait is then the pause before the next try.
            self.socket.send_to(&bytes, self.servers).ok();
            let wait = FIRST_WAIT * (1 << failures);
            let answer = self.listen(message, wanted, Instant::now() + wait);
            // A standby server answers only a client that has waited for some time.
            message.secs += if answer.is_none() { wait.as_secs() as u16 } else { 0 };
            answer
        })
    }

    fn listen(&self, question: &DhcpRepr, wanted: Kind, deadline: Instant) -> Option<Answer> {
        let mut bytes = [0; 1500];
        loop {
            let left = deadline.checked_duration_since(Instant::now())?;
            self.socket.set_read_timeout(Some(left)).ok()?;
            let length = self.socket.recv(&mut bytes).ok()?;
            if let Some(answer) = answer_in(&bytes[..length], question, wanted) {
                return Some(answer);
            }
        }
    }
}

fn answer_in(bytes: &[u8], question: &DhcpRepr, wanted: Kind) -> Option<Answer> {
    let packet = DhcpPacket::new_checked(bytes).ok()?;
    let answer = DhcpRepr::parse(&packet).ok().filter(|answer| {
        answer.transaction_id == question.transaction_id
            && answer.client_hardware_address == question.client_hardware_address
    })?;
    if answer.message_type == Kind::Nak {
        return Some(Answer::Refused { by: answer.server_identifier });
    }
    // The library reads this option only if it lists one router.
    let routers = packet.options().find(|option| option.kind == ROUTERS);
    (answer.message_type == wanted).then_some(Answer::Granted(Lease {
        address: answer.your_ip,
        mask: answer.subnet_mask,
        router: routers.and_then(|it| it.data.first_chunk::<4>().copied()).map(Ipv4Addr::from),
        server: answer.server_identifier,
        expires: Instant::now() + Duration::from_secs(answer.lease_duration?.into()),
    }))
}

#[cfg(test)]
mod tests {
    use smoltcp::wire::DhcpOption;

    use super::*;

    const ADDRESS: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 9);
    const SERVER: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 1);

    #[test]
    fn a_lease_from_a_slow_server_is_renewed_until_it_is_taken_back() {
        let [socket, server] = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
        server.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let (servers, hardware_address) = (server.local_addr().unwrap(), EthernetAddress([2; 6]));
        let client = Client { socket, servers, hardware_address };
        let template = client.message(Kind::Offer).unwrap();
        let (to, two_routers) = (client.socket.local_addr().unwrap(), [192, 0, 2, 2, 192, 0, 2, 3]);
        let hear = |kind, client_ip| loop {
            let mut bytes = [0; 1500];
            server.recv(&mut bytes).unwrap();
            let packet = DhcpPacket::new_checked(&bytes[..]).unwrap();
            let heard = DhcpRepr::parse(&packet).unwrap();
            if (heard.message_type, heard.client_ip) == (kind, client_ip) {
                return (heard.transaction_id, heard.secs);
            }
        };
        let say = |message_type, (transaction_id, _), subnet_mask| {
            let answer = DhcpRepr {
                message_type,
                transaction_id,
                subnet_mask,
                your_ip: ADDRESS,
                server_identifier: Some(SERVER),
                lease_duration: Some(2),
                additional_options: &[DhcpOption { kind: ROUTERS, data: &two_routers }],
                ..template.clone()
            };
            let mut bytes = vec![0; answer.buffer_len()];
            answer.emit(&mut DhcpPacket::new_unchecked(&mut bytes[..])).unwrap();
            server.send_to(&bytes, to).unwrap();
        };
        thread::scope(|scope| {
            let node = scope.spawn(|| client.obtain().map(|it| (it, client.renew_forever(it))));
            let (first, mask) =
                (hear(Kind::Discover, NOWHERE), Some(Ipv4Addr::new(255, 255, 255, 0)));
            assert_eq!(hear(Kind::Discover, NOWHERE), (first.0, 1));
            server.send_to(b"garbage", to).unwrap();
            say(Kind::Nak, (!first.0, 0), None);
            say(Kind::Offer, first, mask);
            say(Kind::Ack, hear(Kind::Request, NOWHERE), mask);
            // Together these outlast the first lease.
            (0..3).for_each(|_| say(Kind::Ack, hear(Kind::Request, ADDRESS), None));
            say(Kind::Nak, hear(Kind::Request, ADDRESS), None);

            let (lease, end) = node.join().unwrap().unwrap();
            assert_eq!((lease.address, lease.mask), (ADDRESS, mask));
            assert_eq!(lease.router, Some(Ipv4Addr::new(192, 0, 2, 2)));
            assert_eq!(end.to_string(), "the DHCP server took 192.0.2.9 back");
        });
    }
}
