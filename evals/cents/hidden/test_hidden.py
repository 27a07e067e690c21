import unittest

from cart import Item, total
from receipt import receipt


class Test(unittest.TestCase):
    def test_half_a_cent_rounds_up(self):
        self.assertEqual(total([Item("pen", cents=105)], 50), 53)
        self.assertIsInstance(total([Item("pen", cents=105)], 50), int)

    def test_receipt(self):
        self.assertEqual(receipt([Item("pen", 105, 2)]), "2 x pen 1.05\nTotal 2.10")
