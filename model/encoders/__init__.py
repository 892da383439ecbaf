"""The encoders as they are served: plain NumPy, with their floors and ceilings."""
