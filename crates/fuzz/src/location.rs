//! A config centre's URL. It is parsed apart from the library, which would connect to it.

#![no_main]

#[allow(dead_code, reason = "the library uses the rest")]
#[path = "../../livepool/src/source/address.rs"]
mod address;
#[allow(dead_code, reason = "an address only holds one")]
#[path = "../../livepool/src/source/interrupt.rs"]
mod interrupt;
#[path = "../../livepool/src/text.rs"]
mod text;

use address::{Access, Address};
use interrupt::Interrupt;

const SECRET: &str = "\u{10fffd}";

struct BadLocation {
    name: String,
    cause: String,
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    // That parameter has a file read.
    if text.to_lowercase().contains("ca=")
        || text.contains(SECRET)
        || text.to_lowercase().contains("%f4")
    {
        return;
    }
    let (start, end) = text.split_once('\n').unwrap_or((text, "host/key"));
    let urls = [
        text.into(),
        format!("etcd://user:{start}{SECRET}@{end}"),
        format!("nacos://user:{SECRET}{start}@{end}"),
        format!("nacos://{start}?access_key=a&secret={SECRET}&{end}"),
        format!("consul://{start}?token={SECRET}&{end}"),
    ];
    for url in urls {
        address::is_url_like(&url);
        let shown = match Address::parse(&url, Access::default()) {
            Ok(address) => address.name(),
            Err(BadLocation { name, cause }) => name + &cause,
        };
        assert!(!shown.contains(SECRET), "{url:?} shows as {shown:?}");
    }
});
