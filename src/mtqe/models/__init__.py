"""The models: their networks, their tokenizers and the folder that they are saved in."""
