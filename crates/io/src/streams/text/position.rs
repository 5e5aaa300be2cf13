//! `tell` and `seek` for text, whose positions also describe the state of the decoder.

use imugi_core::{Bytes, IBig, Result, Value, Vm, exc};

use super::codec::Codec;
use super::reading::Snapshot;
use super::wrapper::TextWrapper;
use crate::streams::unsupported;

/// How to get back to a place: go to `start`, set the decoder's flags, feed it some bytes and skip some characters.
#[derive(Default)]
struct Cookie {
    start: u64,
    flags: u64,
    feed: usize,
    skip: usize,
    needs_end: bool,
}

impl Cookie {
    /// The width in bits of each field, from the low end.
    const WIDTHS: [usize; 5] = [64, 32, 32, 32, 8];

    fn pack(&self) -> Value {
        let fields = [self.start, self.flags, self.feed as u64, self.skip as u64, self.needs_end.into()];
        let fields = fields.into_iter().zip(Cookie::WIDTHS).rev();
        fields.fold(IBig::ZERO, |packed, (field, width)| packed << width | IBig::from(field)).into()
    }

    fn unpack(mut packed: IBig) -> Option<Cookie> {
        let [start, flags, feed, skip, needs_end] = Cookie::WIDTHS.map(|width| {
            let field = &packed & ((IBig::ONE << width) - IBig::ONE);
            packed >>= width;
            u64::try_from(field).unwrap_or_default()
        });
        (packed == IBig::ZERO).then_some(Cookie {
            start,
            flags,
            feed: feed as usize,
            skip: skip as usize,
            needs_end: needs_end != 0,
        })
    }

    fn prepare(&self, vm: &Vm, codec: &Codec) -> Result<()> {
        if self.start == 0 && self.flags == 0 { codec.reset_decoder(vm) } else { codec.set_state(vm, &[], self.flags) }
    }

    /// Moves the start as far into `input` as it can go without passing the place, trying `guess` bytes first.
    fn advance(&mut self, vm: &Vm, codec: &Codec, input: &[u8], mut guess: usize) -> Result<()> {
        let mut retreat = 1;
        while guess > 0 {
            self.prepare(vm, codec)?;
            let (count, (held, flags)) = (codec.decode(vm, &input[..guess], false)?.len(), codec.state(vm)?);
            if count <= self.skip && held.is_empty() {
                (self.start, self.flags, self.skip) = (self.start + guess as u64, flags, self.skip - count);
                break;
            }
            guess = guess.saturating_sub(if count <= self.skip { held.len() } else { retreat });
            retreat = retreat.saturating_mul(2);
        }
        self.prepare(vm, codec)?;
        let (mut decoded, mut bytes) = (0, input[guess..].iter());
        while decoded < self.skip
            && let Some(&byte) = bytes.next()
        {
            decoded += codec.decode(vm, &[byte], false)?.len();
            self.feed += 1;
            let (held, flags) = codec.state(vm)?;
            if held.is_empty() && decoded <= self.skip {
                *self = Cookie {
                    start: self.start + self.feed as u64,
                    flags,
                    skip: self.skip - decoded,
                    ..Cookie::default()
                };
                decoded = 0;
            }
        }
        self.needs_end = decoded < self.skip;
        if self.needs_end && decoded + codec.decode(vm, &[], true)?.len() < self.skip {
            return Err(vm.error(&exc::OSError, "can't reconstruct logical file position"));
        }
        Ok(())
    }
}

impl TextWrapper {
    fn check_seekable(&self, vm: &Vm) -> Result<()> {
        if self.abilities.get().seeks { Ok(()) } else { Err(unsupported(vm, "underlying stream is not seekable")) }
    }

    pub(super) fn position(&self, vm: &Vm) -> Result<Value> {
        let (this, (buffer, codec)) = (Value::from(self), self.open_parts(vm)?);
        self.check_seekable(vm)?;
        if !self.is_telling.get() {
            return Err(vm.error(&exc::OSError, "telling position disabled by 'next()' call"));
        }
        self.write_pending(vm, &buffer)?;
        call!(vm, this.flush())?;
        let end = call!(vm, buffer.tell())?;
        let Some(Snapshot { flags, input }) = self.snapshot.borrow().clone() else { return Ok(end) };
        let start = (vm.to_index(&end, &exc::OverflowError)?.max(0) as u64).saturating_sub(input.len() as u64);
        let mut cookie = Cookie { start, flags, skip: self.used.get(), ..Cookie::default() };
        if cookie.skip > 0 {
            let guess = input.len() * cookie.skip / self.decoded.get().map_or(0, |text| text.len()).max(cookie.skip);
            let (held, flags) = codec.state(vm)?;
            crate::streams::finally(vm, cookie.advance(vm, &codec, &input, guess), || {
                codec.set_state(vm, &held, flags)
            })?;
        }
        Ok(cookie.pack())
    }

    pub(super) fn move_to(&self, vm: &Vm, target: &Value, whence: i32) -> Result<Value> {
        let (this, (buffer, codec)) = (Value::from(self), self.open_parts(vm)?);
        self.check_seekable(vm)?;
        let target = match (whence, vm.equal(target, &0.into())?) {
            (0, _) => vm.index(target)?,
            (1, true) => vm.index(&call!(vm, this.tell())?)?,
            (2, true) => {
                call!(vm, this.flush())?;
                self.forget_input();
                codec.reset_decoder(vm)?;
                let end = call!(vm, buffer.seek(0, 2))?;
                return codec.restart_encoder(vm, !vm.is_true(&end)?).map(|()| end);
            }
            (1, false) => return Err(unsupported(vm, "can't do nonzero cur-relative seeks")),
            (2, false) => return Err(unsupported(vm, "can't do nonzero end-relative seeks")),
            _ => return Err(vm.value_error(format!("invalid whence ({whence}, should be 0, 1 or 2)"))),
        };
        let packed = target.as_int().map(imugi_core::IntRef::to_big).unwrap_or_default();
        if packed < IBig::ZERO {
            return Err(vm.value_error(format!("negative seek position {packed}")));
        }
        call!(vm, this.flush())?;
        let cookie = Cookie::unpack(packed).ok_or_else(|| vm.overflow_error("int too big to convert"))?;
        call!(vm, buffer.seek(cookie.start))?;
        self.forget_input();
        cookie.prepare(vm, &codec)?;
        let mut input = Vec::new();
        if cookie.skip > 0 {
            let chunk = call!(vm, buffer.read(cookie.feed))?;
            let misuse =
                || format!("underlying read() should have returned a bytes object, not '{}'", chunk.type_name());
            input = chunk.downcast::<Bytes>().ok_or_else(|| vm.type_error(misuse()))?.as_slice().to_vec();
            let text = codec.decode(vm, &input, cookie.needs_end)?;
            if text.len() < cookie.skip {
                return Err(vm.error(&exc::OSError, "can't restore logical file position"));
            }
            self.set_decoded(Some(text));
            self.used.set(cookie.skip);
        }
        self.snapshot.replace(Some(Snapshot { flags: cookie.flags, input }));
        codec.restart_encoder(vm, cookie.start == 0 && cookie.flags == 0).map(|()| target)
    }
}
