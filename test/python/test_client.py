"""The binding, in whichever cluster the environment names, or else with an embedded shard."""

import gc
import math
import os
import signal
import threading
import tracemalloc
import unittest
import weakref

import libps
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal


def keys_of(*numbers):
    return np.array(numbers, np.uint64)


def ones(*shape):
    return np.ones(shape, np.float32)


class Binding(unittest.TestCase):
    def setUp(self):
        self.client = libps.Client()
        self.addCleanup(self.client.close)

    def table(self, width=1, rule="add", suffix=""):
        return self.client.create_table(self._testMethodName[:60] + suffix, width, rule)

    def test_counts_are_exact_as_doubles_and_rounded_as_floats(self):
        table, key = self.table(2), keys_of(7)
        table.push_double(key, np.array([[2**53 - 3, 2**24]], np.float64))
        table.push(keys_of(7, 7, 7), ones(3, 2))
        self.assertEqual(table.pull_double(key).tolist(), [[2**53, 2**24 + 3]])
        self.assertEqual(table.scan_double()[1].tolist(), [[2**53, 2**24 + 3]])
        self.assertEqual(table.pull(key).tolist(), [[2**53, 2**24 + 4]])
        self.assertEqual(table.scan()[1].tolist(), [[2**53, 2**24 + 4]])
        floats = self.table(2, "sgd rate=1", "-floats")
        floats.push_double(key, np.array([[0.5, 2**24 + 1]]))
        self.assertEqual(floats.pull_double(key).tolist(), [[-0.5, -(2**24)]])
        self.assertEqual(floats.scan_double()[1].tolist(), [[-0.5, -(2**24)]])

    def test_pushes_add_up_as_in_numpy(self):
        random = np.random.default_rng(1)
        distinct = np.unique(random.integers(0, 2**64, 3000, np.uint64))
        places = random.integers(0, len(distinct), 10000)
        values = random.integers(-9, 9, (10000, 3)).astype(np.float32)
        sums = np.zeros((len(distinct), 3), np.float32)
        np.add.at(sums, places, values)
        table = self.table(3)
        table.push(distinct[places], values)
        assert_array_equal(table.pull(distinct[places]), sums[places])
        stored = np.unique(places)
        keys, rows = table.scan()
        assert_array_equal(keys, distinct[stored])
        assert_array_equal(rows, sums[stored])
        assert_array_equal(table.scan(keys[5], keys[9])[1], rows[5:10])

    def test_a_rule_runs_on_the_shards(self):
        table = self.table(2, "adagrad rate=0.5")
        for gradient in (3, 4):
            table.push(keys_of(1), np.float32([[gradient, -gradient]]))
        step = 0.5 * 3 / 3 + 0.5 * 4 / 5
        assert_allclose(table.pull(keys_of(1)), [[-step, step]], rtol=1e-6)
        self.assertEqual(self.client.open_table(table.name), table)

    def test_signed_keys_flat_rows_and_no_keys(self):
        table = self.table()
        table.push(np.int64([-1, 5]), np.float32([2, 3]))
        table.push(keys_of(), ones(0))
        assert_array_equal(table.pull(keys_of(libps.LAST_KEY, 5, 6)), [[2], [3], [0]])
        self.assertEqual(table.pull(keys_of()).shape, (0, 1))
        self.assertEqual([part.shape for part in table.scan(6, 7)], [(0,), (0, 1)])

    def test_vectors(self):
        x, y = self.table(2, suffix="x"), self.table(2, suffix="y")
        x.push(keys_of(1, 2), np.float32([[3, 0], [0, -4]]))
        y.push(keys_of(2, 3), np.float32([[1, 2], [5, 5]]))
        self.assertEqual(x.norms(), libps.Norms(rows=2, nonzeros=2, l1=7, l2=5, max=4))
        self.assertEqual((x.dot(y), x.dot(y, last=1)), (-8, 0))
        y.axpy(2, x)
        y.scale(np.float32(0.5), first=3)
        assert_array_equal(y.scan()[1], [[6, 0], [1, -6], [2.5, 2.5]])
        with libps.Client() as other, self.assertRaisesRegex(libps.UsageError, "different clients"):
            x.dot(other.create_table("other", 2))

    def test_arrays_are_not_copied(self):
        table = self.table(4)
        keys, values = np.arange(100000), ones(100000, 4)
        whole = np.zeros((100002, 4), np.float32)
        tracemalloc.start()
        table.push(keys, values)
        table.pull(keys, whole[1:-1])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        self.assertLess(peak, keys.nbytes / 10)
        assert_array_equal(whole[1:-1], values)
        self.assertFalse(whole[[0, -1]].any())

    def test_an_array_lives_just_as_long_as_its_pull(self):
        table, outs = self.table(), [ones(1), ones(1)]
        alive = [weakref.ref(out) for out in outs]
        tickets = [table.start_pull(keys_of(1), out) for out in outs]
        del outs
        self.assertEqual([out() is not None for out in alive], [True, True])
        tickets[0].wait()
        self.assertEqual([out() is not None for out in alive], [False, True])

    def test_arrays_that_c_would_misread_are_refused(self):
        table, keys, rows = self.table(2), keys_of(1, 2, 3), ones(3, 2)
        crooked = np.zeros(25, np.uint8)[1:].view(np.float32).reshape(3, 2)
        for bad_keys, bad_rows, kind, message in (
            ([1, 2, 3], rows, TypeError, "keys: expected a NumPy array, not list"),
            (keys.astype(np.int32), rows, TypeError, "keys: .* uint64 or int64, not int32"),
            (keys.astype(float), rows, TypeError, "keys: .* not float64"),
            (keys.astype(keys.dtype.newbyteorder()), rows, TypeError, "keys: .* not [<>]u8"),
            (keys.reshape(3, 1), rows, ValueError, r"keys: .* not shape \(3, 1\)"),
            (keys[::-1], rows, ValueError, "keys: expected a contiguous"),
            (keys, rows.astype(float), TypeError, "expected dtype float32, not float64"),
            (keys, ones(2, 3), ValueError, r"expected shape \(3, 2\).* not \(2, 3\)"),
            (keys, ones(6), ValueError, r"not \(6,\)"),
            (keys, ones(3), ValueError, r"not \(3,\)"),
            (keys, ones(2, 3).T, ValueError, "contiguous"),
            (keys, crooked, ValueError, "aligned"),
        ):
            for call in (table.push, table.pull, table.start_pull):
                with self.subTest(message), self.assertRaisesRegex(kind, message):
                    call(bad_keys, bad_rows)
        rows.flags.writeable = False
        self.assertRaisesRegex(ValueError, "out: .* read-only", table.pull, keys, rows)
        self.assertEqual(table.norms().rows, 0)
        table.push(keys, rows)
        self.assertEqual(table.norms().rows, 3)

    def test_numbers_and_names_that_do_not_fit_are_refused(self):
        create = self.client.create_table
        self.assertRaisesRegex(ValueError, "width", create, "t", 2**32 + 1)
        self.assertRaises(TypeError, create, "t", 1.5)
        self.assertRaisesRegex(ValueError, "NUL", create, "t\0u")
        self.assertRaisesRegex(ValueError, "staleness", self.client.join, -1)
        self.assertRaises(TypeError, self.client.join, math.inf)
        self.assertRaisesRegex(ValueError, "last", self.table().scan, 0, 2**64)

    def test_failures_are_exceptions_and_the_client_goes_on(self):
        table = self.table(2)
        with self.assertRaisesRegex(libps.Error, 'no table is named "absent"') as caught:
            self.client.open_table("absent")
        self.assertNotIsInstance(caught.exception, libps.UsageError)
        self.assertRaisesRegex(libps.UsageError, "rate", self.table, 1, "sgd rate=fast", "2")
        self.assertRaisesRegex(libps.Error, "width", self.table, 3)
        self.assertRaisesRegex(libps.UsageError, "no clock", self.client.clock)
        ticket = table.push(keys_of(1), ones(1, 2))
        self.client.close()
        for call in (ticket.wait, table.scan, self.client.finish):
            self.assertRaisesRegex(libps.UsageError, "closed", call)

    @unittest.skipUnless("PS_CLUSTER" in os.environ, "an embedded shard goes with its client")
    def test_a_forgotten_client_delivers_its_pushes(self):
        table, keys = self.table(), np.arange(1000)
        forgotten = libps.Client().open_table(table.name)
        for _ in range(20):
            forgotten.push(keys, ones(1000))
        del forgotten
        self.assertEqual(table.norms().l1, 20000)

    def test_threads_take_turns(self):
        table, keys = self.table(), np.arange(500)

        def count():
            for _ in range(25):
                table.push(keys, ones(500))
                table.pull(keys)

        threads = [threading.Thread(target=count) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert_array_equal(table.pull(keys), 100 * ones(500, 1))

    def test_a_forked_child_leaves_the_job_alone(self):
        table = self.table()
        self.client.join()
        if (child := os.fork()) == 0:
            try:
                self.assertRaisesRegex(libps.UsageError, "forked", table.pull, keys_of(1))
                self.assertRaisesRegex(libps.UsageError, "forked", libps.Client)
                self.client.close()
                self.doCleanups()
                del self.client, table
                gc.collect()
                os._exit(0)
            finally:
                os._exit(1)
        self.assertEqual(os.waitpid(child, 0)[1], 0)
        table.push(keys_of(1), ones(1))
        self.client.finish()
        assert_array_equal(table.pull(keys_of(1)), [[1]])

    def test_an_interrupt_never_shortens_a_scan(self):
        table = self.table()
        table.push(np.arange(400000), ones(400000)).wait()
        self.addCleanup(signal.signal, signal.SIGALRM, signal.SIG_DFL)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        with self.assertRaises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.002)
            for _ in range(100):
                self.assertEqual(len(table.scan()[0]), 400000)
        self.assertEqual(len(table.scan()[0]), 400000)


if __name__ == "__main__":
    unittest.main()
