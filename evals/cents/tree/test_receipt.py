import unittest

from receipt import receipt


class Test(unittest.TestCase):
    def test_empty(self):
        self.assertEqual(receipt([]), "Total 0.00")
