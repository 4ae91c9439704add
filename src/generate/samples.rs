//! One row of each kind of sample data, the web logs aside.

use rand::Rng;

use super::names::{self, DAY};
use super::{MOST_KEYS, Row, Source};

pub const WORDS_IN_A_LINE: u64 = 10;

/// The start of 2017, and the days from then until 2099.
const START: u64 = 1_483_228_800;
const MOST_DAYS: u64 = 30_000;

pub fn words(source: &mut Source, row: &mut Row) {
    for _ in 0..WORDS_IN_A_LINE {
        names::word(&mut row.text, source.key());
        row.text.push(b' ');
    }
    row.text.pop();
}

pub fn traffic(source: &mut Source, row: &mut Row) {
    const SITES: [(&str, &str); 6] = [
        ("", ""),
        ("video.example.com", "视频网站"),
        ("img.shop.example.net", ""),
        ("www.example.org", "搜索引擎"),
        ("m.news.example.com", "综合门户"),
        ("example.net", "信息安全"),
    ];
    row.number(START * 1000 + source.index * 7 + source.below(5000));
    row.number(names::phone(source.key()));
    let access_point = names::scramble(source.below(4000)).to_le_bytes();
    row.with(|text| {
        for byte in &access_point[..6] {
            text.extend([byte >> 4, byte & 15].map(|half| b"0123456789ABCDEF"[usize::from(half)]));
            text.push(b'-');
        }
        text.pop();
        text.extend(if access_point[6] < 64 { &b":CMCC-EASY"[..] } else { b":CMCC" });
    });
    row.with(|text| names::address(text, 0x78C4_0000 + source.below(1 << 16) as u32));
    let (host, category) = source.favourite(&SITES);
    let (sent, received) = (1 + source.skewed(100), source.skewed(300));
    row.str(host).str(category).number(sent).number(received);
    row.number(sent * (40 + source.below(300))).number(received * (60 + source.below(1400)));
    row.number(if source.below(20) == 0 { source.pick(&[302, 404, 500]) } else { 200 });
}

pub fn traffic_totals(source: &mut Source, row: &mut Row) {
    let sessions = 1 + source.skewed(2000);
    let (up, down) = (source.below(sessions * 5_000), source.below(sessions * 60_000));
    row.number(names::phone(source.key())).number(up).number(down).number(up + down);
}

pub fn ad(source: &mut Source, row: &mut Row) {
    const AREAS: u64 = 34;
    let days = source.keys.count.div_ceil(AREAS).min(MOST_DAYS);
    let key = source.key();
    row.number(11 + key / days).with(|text| {
        text.push(b'u');
        names::number(text, source.below(1_000_000));
    });
    row.number(if source.below(8) == 0 { 2 } else { 1 }).time("%Y%m%d", START + key % days * DAY);
}

pub fn daily_views(source: &mut Source, row: &mut Row) {
    row.time("%Y%m%d", START + source.key() % MOST_DAYS * DAY).number(source.below(5_000_000));
}

pub fn score(source: &mut Source, row: &mut Row) {
    row.with(|text| names::capitalized(text, names::shuffle(source.key(), MOST_KEYS)));
    row.number(8 + source.below(40) + source.below(40)).str(source.pick(&["female", "male"]));
    row.number(source.below(51) + source.below(51));
}

/// Every other user has two devices.
fn owner_of(device: u64) -> u64 {
    names::user(device * 2 / 3)
}

fn write_owner(device: u64, row: &mut Row) {
    row.number(owner_of(device)).with(|text| names::uuid(text, device));
}

pub fn owner(source: &mut Source, row: &mut Row) {
    write_owner(source.key(), row);
}

pub fn click(source: &mut Source, row: &mut Row) {
    click_on(source.key(), source, row);
}

fn click_on(device: u64, source: &mut Source, row: &mut Row) {
    row.with(|text| names::uuid(text, device));
    ad_and_time(source, row);
}

/// A device's turn in the order of keys writes its owner.
pub fn owner_or_click(source: &mut Source, row: &mut Row) {
    let turn = source.keys.turn;
    let device = source.key();
    if source.keys.turn > turn {
        write_owner(device, row);
    } else {
        click_on(device, source, row);
    }
}

pub fn joined_click(source: &mut Source, row: &mut Row) {
    row.number(names::user(source.key()));
    ad_and_time(source, row);
}

fn ad_and_time(source: &mut Source, row: &mut Row) {
    const GOODS: [&str; 8] =
        ["phone", "手机", "kettle", "desk lamp", "足球", "laptop", "running shoes", "耳机"];
    row.with(|text| {
        text.extend(source.pick(&GOODS).as_bytes());
        names::number(text, source.skewed(500));
    });
    row.time("%Y-%m-%d %H:%M:%S", START + source.below(7 * DAY));
}

pub fn rating(source: &mut Source, row: &mut Row) {
    let users = source.keys.count;
    row.digits(1 + names::shuffle(source.key(), users));
    row.digits(1 + names::shuffle(source.skewed(20_000), 20_000));
    row.str(source.pick(&["1", "2", "2.5", "3", "3", "3.5", "4", "4", "4", "4.5", "5", "5"]));
    row.digits(START + source.below(1000 * DAY));
}

pub fn order(source: &mut Source, row: &mut Row) {
    const REGIONS: [&str; 8] =
        ["east", "south", "north", "central", "west", "northeast", "southwest", "overseas"];
    row.number(10_000_000 + source.index).number(names::user(source.key()));
    row.str(source.favourite(&REGIONS)).with(|text| names::word(text, 200 + source.skewed(50)));
    let cents = 99 + source.skewed(200) * 500 + source.below(500);
    let is_refund = source.below(50) == 0;
    let amount = row.bare();
    amount.extend(is_refund.then_some(b'-'));
    names::number(amount, cents / 100);
    amount.extend([b'.', b'0' + (cents / 10 % 10) as u8, b'0' + (cents % 10) as u8]);
    row.number(source.below(100_000)).time("%Y-%m-%d", START + source.below(365) * DAY);
}

pub fn user(source: &mut Source, row: &mut Row) {
    let key = source.key();
    row.number(names::user(key)).with(|text| names::capitalized(text, 100 + key));
    row.with(|text| names::capitalized(text, 5_000 + source.skewed(300)));
    row.number(18 + source.below(60));
}

pub fn record(source: &mut Source, row: &mut Row) {
    const BYTES: usize = 90;
    let end = row.text.len() + BYTES - 1;
    row.with(|text| names::token(text, source.key())).number(source.below(1_000_000_000));
    let filler = row.bare();
    while filler.len() < end {
        let letters = (source.random.next_u64() & 0x0F0F_0F0F_0F0F_0F0F) + 0x6161_6161_6161_6161;
        filler.extend(letters.to_le_bytes());
    }
    filler.truncate(end);
}
