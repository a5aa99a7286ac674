replay = recorder
