import unittest

from paging import page, page_count


class Test(unittest.TestCase):
    def test_last_page(self):
        self.assertEqual(page(["a", "b", "c"], 2, 2), ["c"])

    def test_counts(self):
        self.assertEqual([page_count(n, 2) for n in (0, 1, 2, 3, 4)], [1, 1, 1, 2, 2])
