import unittest

from durations import format_duration


class Test(unittest.TestCase):
    def test_format(self):
        self.assertEqual(format_duration(3725), "1h2m5s")
