from toy._C import answer

__all__ = ["answer"]
__version__ = "1.0"
