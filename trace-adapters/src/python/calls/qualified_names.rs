//! Names such as `Grid.step` and `solve.<locals>.helper`.
//!
//! Before Python 3.11 a code object has only its plain name. But it is a constant of the code around it, which runs
//! first. So each code object hands qualified names down to those inside it, by the compiler's own rules.

use super::code_slots;
use crate::python::c_api::{Owned, PyObject};

/// The flag of a function's code, which that of a class or a module lacks.
const CO_OPTIMIZED: i64 = 0x1;

/// The qualified name of `code`, as a `str`.
pub fn of(code: &PyObject) -> Option<Owned> {
    let own_name = code.python().ignoring_errors(|| code.attribute(c"co_qualname"));
    own_name.or_else(|| code_slots::qualified_name(code)).or_else(|| code.attribute(c"co_name"))
}

/// Names the functions and classes that `code` defines, if the interpreter does not.
pub fn hand_down(code: &PyObject) -> Option<()> {
    let python = code.python();
    if python.ignoring_errors(|| code.attribute(c"co_qualname")).is_some() {
        return Some(());
    }
    let is_function = code.attribute(c"co_flags")?.to_integer() & CO_OPTIMIZED != 0;
    let plain_name = code.attribute(c"co_name")?.encoded()?;
    let separator = match plain_name.as_bytes()? {
        b"<module>" => return Some(()),
        b"<listcomp>" | b"<setcomp>" | b"<dictcomp>" | b"<genexpr>" => c".",
        _ if is_function => c".<locals>.",
        _ => c".",
    };
    let separator = python.string(separator)?;
    let prefix = of(code)?.followed_by(&separator)?;
    let constants = code.attribute(c"co_consts")?;
    for constant in constants.tuple_items() {
        if constant.has_type_of(code) {
            let name = constant.attribute(c"co_name")?;
            code_slots::set_qualified_name(constant, prefix.followed_by(&name)?);
        }
    }
    Some(())
}
