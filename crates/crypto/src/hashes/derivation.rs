//! Deriving keys from passwords.

use imugi_core::{Result, Str, Value, Vm, function};
use imugi_scalars::Buffer;

use super::algorithms::State;
use super::hmac::{Hmac, keyable};

/// PBKDF2 (RFC 8018) with HMAC. The key is as long as a digest by default.
#[function(signature = "(hash_name, password, salt, iterations, dklen=None)")]
pub fn pbkdf2_hmac(
    vm: &Vm,
    hash_name: &Str,
    password: Buffer,
    salt: Buffer,
    iterations: i32,
    dklen: Option<i32>,
) -> Result<Vec<u8>> {
    let algorithm = keyable(vm, &hash_name.into())?;
    let length = dklen.unwrap_or(algorithm.digest_size as i32);
    if let Some((_, name)) =
        [(iterations, "iteration value"), (length, "key length")].into_iter().find(|part| part.0 < 1)
    {
        return Err(vm.value_error(format!("{name} must be greater than 0.")));
    }
    vm.check_memory(length as usize, 2)?;
    let (hmac, salt, mut key) = (Hmac::new(algorithm, password.as_slice()), salt.as_slice(), vec![0; length as usize]);
    vm.unlocked(|| {
        for (number, block) in (1_u32..).zip(key.chunks_mut(algorithm.digest_size)) {
            let (mut first, mut link) = (hmac.duplicate(), vec![0; algorithm.digest_size]);
            first.absorb(salt);
            first.absorb(&number.to_be_bytes());
            first.squeeze(&mut link);
            block.copy_from_slice(&link[..block.len()]);
            for _ in 1..iterations {
                hmac.iterate(&mut link);
                block.iter_mut().zip(&link).for_each(|(byte, next)| *byte ^= next);
            }
        }
    });
    Ok(key)
}

/// scrypt (RFC 7914). A maxmem of zero allows 32 MiB.
#[function(signature = "(password, *, salt, n, r, p, maxmem=0, dklen=64)")]
pub fn scrypt(
    vm: &Vm,
    password: Buffer,
    salt: Buffer,
    n: &Value,
    r: &Value,
    p: &Value,
    maxmem: i64,
    dklen: i64,
) -> Result<Vec<u8>> {
    let unsigned = |value: &Value| match vm.to_clamped_index(value)? {
        ..0 => Err(vm.value_error("Cannot convert negative int")),
        number => Ok(number as u64),
    };
    let (n, r, p, most) = (unsigned(n)?, unsigned(r)?, unsigned(p)?, i64::from(i32::MAX));
    if n < 2 || !n.is_power_of_two() {
        return Err(vm.value_error("n must be a power of 2."));
    } else if !(0..=most).contains(&maxmem) {
        return Err(vm.value_error(format!("maxmem must be positive and smaller than {most}")));
    } else if !(1..=most).contains(&dklen) {
        return Err(vm.value_error(format!("dklen must be greater than 0 and smaller than {most}")));
    }
    vm.check_memory(dklen as usize, 2)?;
    let (password, salt, mut key) = (password.as_slice(), salt.as_slice(), vec![0; dklen as usize]);
    let (secret, limit, output) = (password.as_ptr().cast(), maxmem as u64, key.as_mut_ptr());
    let derive = || {
        openssl!(EVP_PBE_scrypt(secret, password.len(), salt.as_ptr(), salt.len(), n, r, p, limit, output, key.len()))
    };
    if vm.unlocked(derive) == 1 {
        return Ok(key);
    }
    openssl!(ERR_clear_error());
    Err(vm.value_error("Invalid parameter combination for n, r, p, and maxmem"))
}
