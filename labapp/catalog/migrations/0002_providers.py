import django.core.validators
from django.db import migrations, models

import labapp.catalog.validators


class Migration(migrations.Migration):
    dependencies = [
        ("catalog", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="languagemodel",
            name="api",
            field=models.CharField(
                choices=[
                    ("chat", "Chat Completions"),
                    ("responses", "Responses"),
                    ("messages", "Messages"),
                ],
                default="chat",
                max_length=20,
                verbose_name="API",
            ),
        ),
        migrations.AddField(
            model_name="languagemodel",
            name="cache_marks",
            field=models.BooleanField(
                blank=True,
                choices=[(None, "With the Messages API"), (True, "Yes"), (False, "No")],
                help_text="Mark what repeats, for a provider that caches only what is marked.",
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="languagemodel",
            name="cache_write_price",
            field=models.DecimalField(
                blank=True,
                decimal_places=6,
                help_text="For input that is cached. Empty: 1.25 times the input price.",
                max_digits=12,
                null=True,
                validators=[django.core.validators.MinValueValidator(0)],
            ),
        ),
        migrations.AddField(
            model_name="languagemodel",
            name="cached_input_price",
            field=models.DecimalField(
                blank=True,
                decimal_places=6,
                help_text="For input that is read from a cache. Empty: the input price.",
                max_digits=12,
                null=True,
                validators=[django.core.validators.MinValueValidator(0)],
            ),
        ),
        migrations.AddField(
            model_name="languagemodel",
            name="check_prompt_tokens",
            field=models.BooleanField(
                default=True,
                help_text="On: too low a count means that the server has cut the prompt.",
            ),
        ),
        migrations.AddField(
            model_name="languagemodel",
            name="headers",
            field=models.JSONField(
                blank=True,
                default=dict,
                help_text='Name a secret by its variable, as in {"X-Gateway-Key": "${GATEWAY_KEY}"}.',
                validators=[labapp.catalog.validators.validate_headers],
            ),
        ),
        migrations.AddField(
            model_name="languagemodel",
            name="identity",
            field=models.CharField(
                default="",
                editable=False,
                help_text="What its spend and limits are kept under. It is never renamed.",
                max_length=100,
            ),
        ),
        migrations.AddField(
            model_name="languagemodel",
            name="long_prompt_prices",
            field=models.JSONField(
                blank=True,
                help_text='Such as {"above": 200000, "input_price": 4, "output_price": 18}.',
                null=True,
                validators=[labapp.catalog.validators.validate_long_prompt_prices],
            ),
        ),
        migrations.AddField(
            model_name="languagemodel",
            name="prices_date",
            field=models.DateField(blank=True, editable=False, null=True),
        ),
        migrations.AddField(
            model_name="languagemodel",
            name="provider",
            field=models.CharField(
                blank=True,
                choices=[
                    ("openai", "OpenAI"),
                    ("anthropic", "Anthropic"),
                    ("gemini", "Gemini"),
                    ("azure", "Azure"),
                    ("openrouter", "OpenRouter"),
                    ("groq", "Groq"),
                    ("mistral", "Mistral"),
                    ("deepseek", "DeepSeek"),
                    ("ollama", "Ollama"),
                    ("vllm", "vLLM"),
                    ("llama.cpp", "llama.cpp"),
                ],
                help_text="Fills in the URL, key variable, API and prices that you leave as they are.",
                max_length=20,
            ),
        ),
        migrations.AddField(
            model_name="languagemodel",
            name="query",
            field=models.JSONField(
                blank=True,
                default=dict,
                help_text='Such as {"api-version": "preview"}. Secrets are named as in headers.',
                validators=[labapp.catalog.validators.validate_query],
            ),
        ),
        migrations.AddField(
            model_name="languagemodel",
            name="reasoning_price",
            field=models.DecimalField(
                blank=True,
                decimal_places=6,
                help_text="Empty: the output price.",
                max_digits=12,
                null=True,
                validators=[django.core.validators.MinValueValidator(0)],
            ),
        ),
        migrations.AddField(
            model_name="languagemodel",
            name="set_by",
            field=models.JSONField(
                blank=True,
                default=dict,
                editable=False,
                help_text="For each generation setting that has been set: user or assay.",
            ),
        ),
        migrations.AddField(
            model_name="languagemodel",
            name="stream",
            field=models.BooleanField(
                default=False,
                help_text="On: the timeout is for a silence, so a slow reply can finish.",
            ),
        ),
    ]
