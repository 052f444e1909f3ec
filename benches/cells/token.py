# speed.py puts the model of notebooks/09-distilgpt2.ipynb in front of this.
ids = tokenizer.encode("The capital of France is")
one, many = (median_seconds(lambda: generate(ids, count), least=3) for count in (1, 33))
emit("token_ms", 1e3 * (many - one) / 32)
