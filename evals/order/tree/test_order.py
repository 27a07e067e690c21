import unittest

from order import build_order


class Test(unittest.TestCase):
    def test_needs_come_first(self):
        self.assertEqual(build_order({"app": ["lib"], "lib": []}), ["lib", "app"])
