"""PET and iPET (Schick and Schütze 2021): a fine-tuned model per prompt, their ensemble, and a distilled student."""
