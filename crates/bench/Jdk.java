import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.locks.LockSupport;

/** The workloads of src/workloads.rs on a ThreadPoolExecutor. Each runs once to warm the JIT. */
public class Jdk {
    // Two longs in the middle of an array, so that no two workers share a cache line.
    static final int COUNT = 16, SUM = 17;
    static final int CORES = Math.max(2, Runtime.getRuntime().availableProcessors());
    static final List<AtomicLongArray> TALLIES = new CopyOnWriteArrayList<>();
    static final ThreadLocal<AtomicLongArray> OWN = ThreadLocal.withInitial(() -> {
        var tally = new AtomicLongArray(32);
        TALLIES.add(tally);
        return tally;
    });

    public static void main(String[] args) throws Exception {
        run(args[0]);
        for (double figure : run(args[0])) System.out.println(figure);
    }

    static double[] run(String workload) throws Exception {
        int workers = switch (workload) {
            case "fan-in", "crowd" -> 2 * CORES;
            case "wide" -> 32 * CORES;
            case "wake" -> 4;
            case "blocking" -> 256;
            default -> CORES;
        };
        var pool = new ThreadPoolExecutor(workers, workers, 60, TimeUnit.SECONDS, new LinkedBlockingQueue<>());
        pool.prestartAllCoreThreads();
        TALLIES.clear();
        try {
            return switch (workload) {
                case "flood" -> new double[] {drain(pool, 1, 1_000_000, () -> {}) / 1e6};
                case "fan-in", "wide" -> new double[] {drain(pool, 2 * CORES, 500_000, () -> {}) / 5e5};
                case "crowd" -> new double[] {drain(pool, 8 * CORES, 500_000, () -> {}) / 5e5};
                case "work" -> new double[] {drain(pool, 1, 50_000, Jdk::spin2us) / 5e4};
                case "blocking" -> new double[] {drain(pool, 1, 20_480, () -> LockSupport.parkNanos(1_000_000)) / 1e6};
                case "round-trip" -> roundTrip(pool);
                case "wake" -> wake(pool);
                default -> throw new IllegalArgumentException(workload);
            };
        } finally {
            pool.shutdown();
        }
    }

    static void spin2us() {
        for (long start = System.nanoTime(); System.nanoTime() - start < 2_000; ) {}
    }

    static long hash(long id) {
        return Long.rotateLeft((id ^ (id >>> 7) ^ 0x5555) * 0x9e3779b97f4a7c15L, 23);
    }

    static long total(int field) {
        return TALLIES.stream().mapToLong(tally -> tally.get(field)).sum();
    }

    /** Nanoseconds until every task has run. */
    static long drain(ThreadPoolExecutor pool, int producers, long tasks, Runnable work) {
        long share = tasks / producers, start = System.nanoTime();
        tasks = share * producers;
        for (int producer = 0; producer < producers; producer++) {
            long first = producer * share;
            new Thread(() -> {
                for (long next = first; next < first + share; next++) {
                    long id = next;
                    pool.execute(() -> {
                        work.run();
                        var tally = OWN.get();
                        tally.setPlain(SUM, tally.getPlain(SUM) + hash(id));
                        tally.setRelease(COUNT, tally.getPlain(COUNT) + 1);
                    });
                }
            }).start();
        }
        while (total(COUNT) < tasks) LockSupport.parkNanos(150_000);
        long took = System.nanoTime() - start, expected = 0;
        for (long id = 0; id < tasks; id++) expected += hash(id);
        if (total(SUM) != expected) throw new AssertionError("a task ran twice");
        return took;
    }

    static double[] roundTrip(ThreadPoolExecutor pool) throws Exception {
        long[] times = new long[1 << 18];
        int count = 0;
        for (long start = System.nanoTime(), last = start; last - start < 40_000_000; ) {
            int id = count;
            if (pool.submit(() -> id + 1).get() != id + 1) throw new AssertionError("wrong result");
            long now = System.nanoTime();
            times[count++] = now - last;
            last = now;
        }
        Arrays.sort(times, 0, count);
        return new double[] {times[count / 2] / 1e3, times[count * 99 / 100] / 1e3};
    }

    static double[] wake(ThreadPoolExecutor pool) throws Exception {
        var delays = new LinkedBlockingQueue<Long>();
        long[] times = new long[200];
        long cpuBefore = cpuNanos();
        for (int task = 0; task < times.length; task++) {
            long submitted = System.nanoTime();
            pool.execute(() -> delays.add(System.nanoTime() - submitted));
            Thread.sleep(1);
        }
        long cpu = cpuNanos() - cpuBefore;
        for (int task = 0; task < times.length; task++) times[task] = delays.take();
        Arrays.sort(times);
        return new double[] {times[100] / 1e3, times[198] / 1e3, cpu / 1e3 / times.length};
    }

    static long cpuNanos() {
        var threads = java.lang.management.ManagementFactory.getThreadMXBean();
        return Arrays.stream(threads.getAllThreadIds()).map(threads::getThreadCpuTime).filter(time -> time > 0).sum();
    }
}
