import unittest

from paging import page


class Test(unittest.TestCase):
    def test_first_page(self):
        self.assertEqual(page(["a", "b", "c"], 1, 2), ["a", "b"])
