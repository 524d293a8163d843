// Passes the types of Rust's library to functions that print them as `{:?}` does.
#![allow(dead_code)]

#[derive(Debug)]
pub enum Failure { NotFound, Denied }

#[derive(Debug)]
pub enum Shape { Empty, Circle(u32), Named(String, i8), Rect { w: u16, h: u16 } }

#[derive(Debug)]
pub struct Job { id: u32, name: String, parent: Option<u64> }

#[no_mangle] #[inline(never)]
pub fn texts(owned: &String, part: &str, boxed: &Box<str>) {
    println!("texts owned={:?} part={:?} boxed={:?}", owned, part, boxed);
}

#[no_mangle] #[inline(never)]
pub fn lists(numbers: &Vec<i32>, slice: &[u16], words: &Vec<String>, none: &Vec<u64>) {
    println!("lists numbers={:?} slice={:?} words={:?} none={:?}", numbers, slice, words, none);
}

#[no_mangle] #[inline(never)]
pub fn choices(result: &Result<u32, Failure>, text: &Option<String>, boxed: &Option<Box<i64>>,
               nested: &Option<Option<bool>>, shape: &Shape) {
    println!("choices result={:?} text={:?} boxed={:?} nested={:?} shape={:?}",
             result, text, boxed, nested, shape);
}

#[no_mangle] #[inline(never)]
pub fn owners(boxed: Box<Job>, counted: &std::rc::Rc<String>, shared: &std::sync::Arc<u32>) {
    println!("owners {:?} {:?} {:?}", boxed, counted, shared);
}

#[no_mangle] #[inline(never)]
pub fn find(name: &str, id: u32) -> Result<u32, Failure> {
    if name.len() > 3 { Ok(id + 1) } else { Err(Failure::NotFound) }
}

#[no_mangle] #[inline(never)]
pub fn rename(old: String, limit: Option<u32>, id: u64) -> String {
    format!("{}-{}", old, id + limit.unwrap_or(0) as u64)
}

#[derive(Debug, Clone, Copy)]
pub enum Number { Small(u8), Large(u64) }

#[inline(never)]
fn echo<T>(value: T) -> T {
    let copy = unsafe { std::ptr::read_volatile(&value) };
    std::mem::forget(value);
    // Instances with the same code would be merged, and have the types of one of them.
    unsafe { std::ptr::read_volatile(&std::any::type_name::<T>().as_ptr()) };
    copy
}

macro_rules! echo_each {
    ($($value:expr),*) => { $(println!("echo {:?}", echo(unsafe { std::ptr::read_volatile(&$value) }));)* }
}

fn main() {
    let one = std::env::args().count();
    let text = "some text".repeat(one);

    texts(&text, &text[5..], &"boxed".into());
    lists(&vec![10, -20, 30], &[1, 2, 3][one..], &vec!["one".into(), text.clone()], &vec![]);
    choices(&Ok(5), &Some(text.clone()), &Some(Box::new(-9)), &Some(Some(true)), &Shape::Circle(3));
    choices(&Err(Failure::NotFound), &None, &None, &Some(None), &Shape::Empty);
    choices(&Err(Failure::Denied), &Some(String::new()), &None, &None, &Shape::Named("n".into(), -1));
    choices(&Ok(0), &None, &None, &Some(Some(false)), &Shape::Rect { w: 4, h: 5 });
    owners(Box::new(Job { id: 7, name: "build".into(), parent: Some(1) }),
           &std::rc::Rc::new(text.clone()), &std::sync::Arc::new(8));
    println!("{:?} {:?}", find(&text, one as u32), find(&text[..2], one as u32 + 1));
    echo_each!(Some(7u8), None::<u8>, Some(-7i32), Some(1u64 << 40), None::<u64>, Some(true),
               None::<bool>, Some(Some(3u16)), Some(&5u32), None::<&u32>, Some("text"),
               Ok::<u32, u32>(1), Err::<u32, i32>(-2), Ok::<u64, i64>(3), Err::<u64, &u8>(&4),
               Ok::<u64, u8>(5), Err::<u64, u8>(6), Ok::<(), i32>(()), Err::<(), i32>(-7),
               Ok::<bool, u8>(true), Err::<&str, u32>(8), Ok::<&str, u32>("fine"), (1u8, 2u64),
               (3u32, -4i32), (true, 5u8), (6u8, 7u8, 8u16), (1u32, 2u32, 3u32), (1u64, 2u64, 3u64),
               Some((1u32, 2u32)), [1u8, 2, 3], [4u64, 5], Number::Small(9), Number::Large(10),
               (Some(1u8), false), Ok::<(), ()>(()), Err::<(), ()>(()), true, 3i8);
    println!("{}", rename(text, Some(one as u32), one as u64 + 2));
}
