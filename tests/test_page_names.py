"""Short function names."""

from tests import support

NAMES = {
    "main": "main",
    "memcpy@plt": "memcpy@plt",
    "f(int) [clone .cold]": "f [clone .cold]",
    "std::vector<int, std::allocator<int> >::push_back(int const&)": "std::vector<…>::push_back",
    "unsigned long ns::sum<char>(char const*, void (*)(int)) const &": "ns::sum<…>",
    "(anonymous namespace)::pass::execute(function*)": "pass::execute",
    "name[abi:cxx11]() const": "name",
    "a::operator<(a const&) const": "a::operator<",
    "bool operator<< <int>(s&, int)": "operator<<<…>",
    "a::operator()(int)": "a::operator()",
    "operator new(unsigned long)": "operator new",
    "a::operator unsigned int() const": "a::operator unsigned int",
    "cooperator(int)": "cooperator",
    "main()::{lambda(int)#1}::operator()(int) const": "main::{lambda#1}::operator()",
    "void f<(1>2)>()": "f<…>",
    "non-virtual thunk to a::f()": "non-virtual thunk to a::f",
    "<alloc::vec::Vec<T> as core::ops::Drop>::drop": "<alloc::vec::Vec<…> as core::ops::Drop>::drop",
    "main.(*Server).Serve": "main.(*Server).Serve",
    "java.lang.Object.<init>": "java.lang.Object.<init>",
    "cut<short(": "cut<short(",
    "": "",
}


class ShortNames(support.TestCase):
    def test_names(self):
        answers = support.results([f"SELECT armtrace_short_name({support.quote(name)})" for name in NAMES])
        self.assertEqual(dict(zip(NAMES, (rows[0][0] for rows in answers))), NAMES)

    def test_null(self):
        self.assertEqual(support.results(["SELECT armtrace_short_name(NULL)"]), [[(None,)]])
