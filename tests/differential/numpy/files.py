folder = tempfile.TemporaryDirectory(); at = lambda name: os.path.join(folder.name, name)
np.save(at("a"), np.arange(6, dtype="float16").reshape(2, 3).T); np.load(at("a.npy"))
np.save(pathlib.Path(at("s.npy")), 2.5); np.load(pathlib.Path(at("s.npy")))
np.savez(at("z"), [1, 2], w=np.eye(2)); z = np.load(at("z.npz")); sorted(z.files), z["w"], z["arr_0"], "w" in z, len(z), sorted(z.keys()), sorted(dict(z))
z["missing"]
np.savez_compressed(at("c.npz"), x=np.zeros(3, bool))
with np.load(at("c.npz")) as z: print(list(z.items()))
np.load(at("missing.npy"))
np.save(at("no/such/folder"), [1])
with open(at("several"), "wb") as f: np.save(f, [1, 2]); np.save(f, np.eye(2)); np.save(f, 7)
f = open(at("several"), "rb"); np.load(f), np.load(f), np.load(f), np.load(at("several"))
np.load(f)
f.close(); import io; f = io.BytesIO(); np.savez(f, w=np.arange(3)); f.seek(0); np.load(f)["w"]
folder.cleanup()
