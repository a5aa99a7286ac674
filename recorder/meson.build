recorder = driver
