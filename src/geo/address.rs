//! IP addresses as logs and tables write them.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// An IPv4 address written in IPv6's form (`::ffff:1.2.3.4`) comes back as IPv4.
#[inline]
pub fn parse(text: &[u8]) -> Option<IpAddr> {
    match dotted(text) {
        Some(number) => Some(Ipv4Addr::from_bits(number).into()),
        None => Some(str::from_utf8(text).ok()?.parse::<Ipv6Addr>().ok()?.to_canonical()),
    }
}

/// One end of a range, which tables also write as a plain number.
pub fn parse_bound(text: &[u8]) -> Option<u128> {
    if let Some(address) = parse(text) {
        return Some(position(address));
    }
    let number: u128 = str::from_utf8(text).ok()?.parse().ok()?;
    Some(u32::try_from(number).map_or(number, |v4| position(Ipv4Addr::from_bits(v4).into())))
}

/// The address's place among all IPv6 addresses, where IPv4 is the block `::ffff:0:0/96`.
fn position(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(v4) => v4.to_ipv6_mapped().to_bits(),
        IpAddr::V6(v6) => v6.to_bits(),
    }
}

pub fn is_v4(position: u128) -> bool {
    position >> 32 == 0xFFFF
}

/// Unlike the standard parser, takes bytes and the padded form `001.002.003.004`.
#[inline]
fn dotted(text: &[u8]) -> Option<u32> {
    let digit = |at: usize| text.get(at).map(|byte| byte.wrapping_sub(b'0')).filter(|&d| d < 10);
    let mut number = 0;
    let mut at = 0;
    for separator in [Some(&b'.'), Some(&b'.'), Some(&b'.'), None] {
        let mut octet = u32::from(digit(at)?);
        at += 1;
        for _ in 0..2 {
            let Some(next) = digit(at) else { break };
            octet = octet * 10 + u32::from(next);
            at += 1;
        }
        if octet > 255 || text.get(at) != separator {
            return None;
        }
        number = number << 8 | octet;
        at += 1;
    }
    Some(number)
}
