import unittest

from cache import Cache


class Test(unittest.TestCase):
    def test_reading_is_use(self):
        cache = Cache(2)
        cache.put("a", 0)
        cache.put("b", 2)
        cache.get("a")
        cache.put("c", 3)
        self.assertEqual([cache.get(key) for key in "abc"], [0, None, 3])

    def test_replacing_drops_nothing(self):
        cache = Cache(2)
        for key in "abb":
            cache.put(key, 1)
        self.assertEqual(cache.get("a"), 1)

    def test_replacing_is_use(self):
        cache = Cache(2)
        for key in "abac":
            cache.put(key, 1)
        self.assertEqual([cache.get(key) for key in "abc"], [1, None, 1])
