sess = di.ProcessSession(2)
a, b = (sess.randn((8, 8), placement="S[0]", seed=seed) for seed in range(2))


def adds(count):
    """Includes the wait for the last result, so the workers' time counts."""
    for _ in range(count):
        a + b
    sess.sync()


emit("add_us", 1e6 * median_seconds(lambda: adds(1000)) / 1000)
emit("add_and_wait_us", 1e6 * median_seconds(lambda: adds(1)))

x = sess.randn((512, 1024), seed=2)
w1 = sess.randn((1024, 4096), placement="S[1]", seed=3) / 32
w2 = sess.randn((4096, 1024), placement="S[0]", seed=4) / 64


def mlp():
    (R.nn.gelu(x @ w1) @ w2).redistribute("R")
    sess.sync()


emit("mlp_ms", 1e3 * median_seconds(mlp))
