rng = np.random.default_rng(0)
x, w1, w2 = (
    (rng.standard_normal(shape) / scale).astype("float32")
    for shape, scale in [((512, 1024), 1), ((1024, 4096), 32), ((4096, 1024), 64)]
)
sess = di.ProcessSession(2)
dx, dw1, dw2 = (
    sess.distribute(whole, placement=placement)
    for whole, placement in [(x, "R"), (w1, "S[1]"), (w2, "S[0]")]
)


def mlp():
    y = (R.nn.gelu(dx @ dw1) @ dw2).redistribute("R")
    sess.sync()
    return y


emit("tp_mlp_ms", 1e3 * median_seconds(mlp, 1.5))
assert np.allclose(mlp().numpy(), np.asarray(R.nn.gelu(x @ w1)) @ w2, rtol=1e-3, atol=1e-3)
