//! A request's body.

use std::error::Error;

use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body, Bytes};

use super::reply::Refusal;

const MAX_BYTES: usize = 64 << 10;

pub(super) async fn read<B>(body: B) -> Result<Bytes, Refusal>
where
    B: Body<Error: Into<Box<dyn Error + Send + Sync>>>,
{
    let too_large = || {
        let limit = MAX_BYTES >> 10;
        Refusal::new(413, format!("the body is over the limit of {limit} KiB"))
    };
    if body.size_hint().lower() > MAX_BYTES as u64 {
        return Err(too_large());
    }
    match Limited::new(body, MAX_BYTES).collect().await {
        Ok(body) => Ok(body.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(too_large()),
        Err(_) => Err(Refusal::new(400, "the body was cut short")),
    }
}
