use insta::assert_snapshot;

use super::*;
use crate::passes::ownership::run;

#[test]
fn a_walk_along_a_list_counts_nothing() {
    let (mut b, [head]) = Builder::new();
    let last = b.repeat(head, &[head], |b, link| b.object(Op::Load(field(16)), &[link]));
    b.boundary(&[last, head]);
    assert_snapshot!(b.after(last, run), @r"
    b0():
      v0: Int = Frame
      v1: <value> = Take(Word +0 r1) v0
      Jump b1(v1)
    b1(v2: <value>):
      v4: Int = Load(Word +64 r1) v0
      Branch v4, b2, b3
    b2():
      v5: <value> = Load(Word +16 r2) v2
      Jump b1(v5)
    b3():
      Retain(value) v2
      Release(value) v1
      Return v2
    ");
}

#[test]
fn a_loop_that_calls_owns_what_it_carries_and_keeps() {
    let (mut b, [head]) = Builder::new();
    let kept = b.object(Op::Load(field(24)), &[head]);
    let last = b.repeat(head, &[head, kept], |b, link| {
        b.call(REENTERS, &[]);
        b.object(Op::Load(field(16)), &[link])
    });
    b.boundary(&[last]);
    assert_snapshot!(b.after(last, run), @r"
    b0():
      v0: Int = Frame
      v1: <value> = Take(Word +0 r1) v0
      v2: <value> = Load(Word +24 r2) v1
      Retain(value) v2
      Retain(pointer) v1
      Jump b1(v1)
    b1(v3: <value>):
      v5: Int = Load(Word +64 r1) v0
      Branch v5, b2, b3
    b2():
      Call(Reenters { checked: true }) 1 @1[v3, v1, v2] owning v1, v2, v3
      v8: <value> = Load(Word +16 r2) v3
      Retain(value) v8
      Release(pointer) v3 @1[v8, v1, v2] owning v1, v2, v8
      Jump b1(v8)
    b3():
      Release(pointer) v1 @2[v3] owning v2, v3
      Release(value) v2 @2[v3] owning v3
      Return v3
    ");
}

#[test]
fn immutable_parts_stay_borrowed_while_their_container_is_owned() {
    let (mut b, [tuple]) = Builder::new();
    let (item, attribute) = (b.object(Op::Load(immutable(16)), &[tuple]), b.object(Op::Load(field(24)), &[tuple]));
    b.boundary(&[tuple, item, attribute]);
    b.call(REENTERS, &[]);
    b.boundary(&[item]);
    assert_snapshot!(b.after(item, run), @r"
    b0():
      v0: Int = Frame
      v1: <value> = Take(Word +0 r1) v0
      v2: <value> = Load(Word +16 r0) v1
      v3: <value> = Load(Word +24 r2) v1
      Retain(value) v3
      Call(Reenters { checked: true }) 1 @1[v1, v2, v3] owning v1, v3
      Retain(value) v2
      Release(pointer) v1 @2[v2] owning v2, v3
      Release(value) v3 @2[v2] owning v2
      Return v2
    ");
}

#[test]
fn a_store_moves_a_reference_and_an_int_needs_none() {
    let (mut b, [object, value, number]) = Builder::new();
    b.int(Op::UnboxInt, &[number]);
    let old = b.object(Op::Load(field(16)), &[object]);
    b.effect(Op::Replace(field(16)), &[object, value, old]);
    b.effect(Op::Store(field(24)), &[object, number]);
    b.boundary(&[object]);
    assert_snapshot!(b.after(object, run), @r"
    b0():
      v0: Int = Frame
      v1: <value> = Take(Word +0 r1) v0
      v2: <value> = Take(Word +8 r1) v0
      v3: <value> = Take(Word +16 r1) v0
      v4: Int = UnboxInt v3 @0[] owning v1, v2, v3
      Decrement(int) v3
      v5: <value> = Load(Word +16 r2) v1
      Replace(Word +16 r2) v1, v2, v5
      Retain(int|float|immortal) v3
      Store(Word +24 r2) v1, v3
      Release(value) v5 @1[v1] owning v1
      Return v1
    ");
}

#[test]
fn releasing_a_leaf_watches_borrowed_values_instead_of_retaining_them() {
    let (mut b, [object, number]) = Builder::new();
    let borrowed = b.object(Op::Load(field(16)), &[object]);
    b.add(Op::UnboxFloat, Repr::Float, &[number]);
    b.boundary(&[object, borrowed]);
    assert_snapshot!(b.after(object, run), @r"
    b0():
      v0: Int = Frame
      v1: <value> = Take(Word +0 r1) v0
      v2: <value> = Take(Word +8 r1) v0
      v3: <value> = Load(Word +16 r2) v1
      v4: Float = UnboxFloat v2 @0[] owning v1, v2
      Release(float|immortal|leaf) v2, v3 @1[v1, v3] owning v1
      Return v1
    ");
}

#[test]
fn a_lent_object_outlives_the_call() {
    let (mut b, [object]) = Builder::new();
    let (lent, scratch) = (b.object(Op::Load(field(16)), &[object]), b.int(Op::Scratch(0), &[]));
    b.effect(Op::Lend(Place { region: Region::VOLATILE, ..field(0) }), &[scratch, lent]);
    b.call(REENTERS, &[scratch]);
    b.boundary(&[object]);
    assert_snapshot!(b.after(object, run), @r"
    b0():
      v0: Int = Frame
      v1: <value> = Take(Word +0 r1) v0
      v2: <value> = Load(Word +16 r2) v1
      v3: Int = Scratch(0)
      Lend(Word +0 r1) v3, v2
      Retain(value) v2
      Call(Reenters { checked: true }) 1, v3 @0[] owning v1, v2
      Release(value) v2 @1[v1] owning v1
      Return v1
    ");
}
