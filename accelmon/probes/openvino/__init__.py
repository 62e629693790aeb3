"""The devices that OpenVINO offers."""
