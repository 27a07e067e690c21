import unittest

from order import build_order


class Test(unittest.TestCase):
    def test_first_by_name(self):
        self.assertEqual(build_order({"a": ["b", "b"], "c": []}), ["b", "a", "c"])

    def test_cycles(self):
        for needs in ({"a": ["a"]}, {"a": ["b"], "b": ["a"], "c": []}):
            self.assertRaises(ValueError, build_order, needs)

    def test_a_long_chain(self):
        needs = {str(n): [str(n + 1)] for n in range(5000)}
        self.assertEqual(build_order(needs), [str(n) for n in range(5000, -1, -1)])
