driver_pjrt = driver
